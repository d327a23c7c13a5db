"""The one place where a blueprint becomes `NeuronGroup`s and `Synapses`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import brian2
import numpy as np
from brian2.core.variables import ArrayVariable

from perceptlab.circuits.blueprint import (
    LEARNING,
    TAUGHT,
    UNTAUGHT,
    Array,
    Blueprint,
    Epoch,
    Population,
    Projection,
)
from perceptlab.circuits.parameters import CircuitError


class Brian2Objects:
    """A circuit's plain Brian2 objects, on the current Brian2 device, by name."""

    def __init__(self, blueprint: Blueprint, codeobj_class: type | None = None) -> None:
        self.blueprint = blueprint
        self.clock = brian2.Clock(blueprint.dt_ms * brian2.ms, name="tick")
        self.groups: dict[str, Any] = {}
        self._steps: dict[str, Any] = {}
        self._options = {
            "clock": self.clock,
            "codeobj_class": codeobj_class,
            "method": "euler",
            "dtype": np.float64,
        }
        for part in blueprint.groups:
            try:
                self._add(part)
            except Exception as error:
                raise _explained(error, part.name) from error

    def __getitem__(self, name: str) -> Any:
        return self.groups[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.groups.values())

    def _add(self, part: Population | Projection) -> None:
        names = self.blueprint.constants[part.name]

        def renamed(code: str) -> str:
            return re.sub(r"\b[A-Za-z]\w*", lambda word: names.get(word[0], word[0]), code)

        model = [renamed(part.model), *(f"{n} : 1 (shared, constant)" for n in names.values())]
        if isinstance(part, Population):
            group = brian2.NeuronGroup(
                part.size,
                "\n".join(model),
                threshold=part.threshold,
                reset=part.reset or ("" if part.threshold else None),
                refractory=part.refractory or False,
                name=part.name,
                namespace={},
                **self._options,
            )
        else:
            code = {
                kind: {step.name: renamed(step.code) for step in part.steps if step.kind == kind}
                for kind in ("sum", "on_pre", "on_post")
            }
            model += [f"{name}_post = {term} : 1 (summed)" for name, term in code["sum"].items()]
            group = brian2.Synapses(
                self.groups[part.source],
                self.groups[part.target],
                "\n".join(model),
                on_pre=code["on_pre"] or None,
                on_post=code["on_post"] or None,
                delay=dict.fromkeys(code["on_pre"] | code["on_post"], 0 * brian2.ms) or None,
                name=part.name,
                namespace={},
                **self._options,
            )
        self.groups[part.name] = group
        for step in part.steps:
            if step.kind == "regular":
                runner = group.run_regularly(
                    renamed(step.code), when="groups", name=f"{part.name}_{step.name}"
                )
            elif step.kind == "sum":
                runner = group.summed_updaters[f"{step.name}_post"]
            else:
                runner = getattr(group, step.name)
            runner.order = step.order
            if step.every > 1:
                runner._clock = brian2.Clock(step.every * self.clock.dt)
            self._steps[f"{part.name}.{step.name}"] = runner

    def connect(self) -> None:
        for projection in self.blueprint.projections:
            pre, post = self.blueprint.pairs(projection)
            self.groups[projection.name].connect(i=pre, j=post)

    def assign(self, variable: str, value: float | Array) -> None:
        group, _, name = variable.partition(".")
        setattr(self.groups[group], f"{name}_", value)

    def set_values(self, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            for variable in self.blueprint.holders.get(name, ()):
                self.assign(variable, value)

    def enter(self, epoch: Epoch, taught: bool = False) -> Any:
        """Open the epoch's gates and set its values. Returns how long to run it for."""
        self.set_values(epoch.values)
        gates = {None, *epoch.gates}
        if LEARNING in gates:
            gates.add(TAUGHT if taught else UNTAUGHT)
        for part in self.blueprint.groups:
            for step in part.steps:
                is_open = step.gate in gates
                self._steps[f"{part.name}.{step.name}"].active = is_open
        return epoch.ticks * self.clock.dt

    def prepare(self) -> dict[str, Any]:
        """Generate all code. Returns the objects that have any, in the order that they run."""
        network = brian2.Network(*self)
        for each in network.sorted_objects:
            each._network = network.id  # or Brian2 warns that the object was never run
        for each in network.sorted_objects:
            try:
                each.before_run({})
            except Exception as error:
                raise _explained(error, each.name) from error
        names = {runner.name: name for name, runner in self._steps.items()}
        return {
            names.get(each.name) or f"{each.group.name}.{each.name}": each
            for each in network.sorted_objects
            if each.code_objects
        }

    def variables(self) -> Iterator[tuple[str, Any]]:
        """Every array that the simulation reads or writes, other than the synapses' indices."""
        for name in ("t", "dt", "timestep"):
            yield f"tick.{name}", self.clock.variables[name]
        for part in self.blueprint.groups:
            group = self.groups[part.name]
            own = set(group.equations.names)
            if isinstance(part, Population):
                own |= {"i", "_spikespace"}
            elif group.event_driven:
                own |= {*group.event_driven.names, "lastupdate"}
            for name in sorted(own):
                if isinstance(variable := group.variables.get(name), ArrayVariable):
                    yield f"{part.name}.{name}", variable


def _explained(error: Exception, where: str) -> CircuitError:
    reason = error.args[0] if isinstance(error, KeyError) else error
    return CircuitError(f"Brian2 rejects the equations of {where}: {reason}")
