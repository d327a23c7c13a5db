"""Runs pasted code as a circuit has it, and as its author wrote it, on the same input.

Both sides run in stock Brian2, with the same random numbers. The original is read from the user's
class, and never from what we made of it.
"""

import re
from collections.abc import Callable, Mapping

import numpy as np
from brian2 import Clock, Network, NeuronGroup, Quantity, Synapses, TimedArray, ms, mV
from brian2.core.variables import ArrayVariable
from brian2.utils.logger import catch_logs

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.connections import Connections
from perceptlab.circuits.dynamics.principal import PrincipalCells
from perceptlab.circuits.parts import Transmission, add_equations, set_initial, within
from perceptlab.circuits.pasting.adaptation import IN_VOLTS, Adaptation
from perceptlab.circuits.pasting.brian_code import equations_in, equations_text, statements_in
from perceptlab.circuits.pasting.projection import ONE_SPIKE, SUMS_EVERY, Projection
from perceptlab.circuits.pasting.rule_text import ENDS, end_of
from perceptlab.circuits.quantities import as_text, unit_text
from perceptlab.circuits.roles import role_of
from perceptlab.circuits.scope import fresh_brian2, never_in_a_users_network

CELLS, STEPS, SPIKE_CHANCE = 4, 400, 0.04  # at each end; time steps; of a spike in one step
CELL_DURATION = 50 * ms
OF_REFRACTORINESS = {"lastspike", "not_refractory"}  # Brian2 itself keeps these in a stand-in
ADDING_UP = Transmission(on_pre="replay_total_post += w")
Outcome = dict[str, Array]  # by what it is, in words


def first_difference(ours: Outcome, theirs: Outcome) -> str | None:
    """The name of the first array that differs by more than rounding, if any does."""
    for what, expected in theirs.items():
        scale = np.abs(expected[np.isfinite(expected)] * 1.0).max(initial=0)
        is_alike = ours[what].shape == expected.shape
        if not (is_alike and np.allclose(ours[what], expected, 1e-6, 1e-9 * scale, True)):
            return what
    return None


def _difference(dt: Quantity, *sides: Callable[[], Outcome]) -> str | None:
    outcomes = []
    for side in sides:
        quietly = np.errstate(all="ignore")
        with fresh_brian2(float(dt)), never_in_a_users_network(), catch_logs(), quietly:
            outcomes.append(side())
    what = first_difference(*outcomes)
    return what and (
        f"The circuit's version and your text in stock Brian2 differ in {what}. That is a fault of "
        "perceptlab's, and its results with this class are not to be trusted."
    )


def _as_meant(values: Array, form: str) -> Array:
    return np.array((-70 + 20 * values[:]) * mV if form == IN_VOLTS else values)


class RuleReplay:
    """A rule between stand-ins for the cells of its `adaptation`, which fire the same spikes."""

    def __init__(self, adaptation: Adaptation) -> None:
        self._adaptation, self._text = adaptation, adaptation.text
        self._dt, rng = adaptation.site.cells["post"].clock.dt, np.random.default_rng(0)
        self._spikes = {end: rng.random((STEPS, CELLS)) < SPIKE_CHANCE for end in ENDS}
        self._first = rng.uniform(0.2, 0.8, CELLS**2) if self._text.weight else 1.0
        self._states = {}  # of the cells' variables that the rule uses, near their real values
        for (_, end), (variable, *_) in adaptation.borrowed.items():
            if variable in OF_REFRACTORINESS:
                continue
            real = adaptation.site.cells[end].variables[variable]
            has_unit = isinstance(real, ArrayVariable) and not real.dim.is_dimensionless
            usual = real.get_value().flat[0] if has_unit else 1
            self._states[variable, end] = usual * rng.uniform(0.6, 1, CELLS)

    def difference(self) -> str | None:
        """What differs between the two sides, in words, if anything does."""
        return _difference(self._dt, self._adapted, self._original)

    def _cells(self, end: str, model: str, names: Mapping[str, object], **how: str) -> NeuronGroup:
        names = {**names, "replayed": TimedArray(self._spikes[end] * 1.0, self._dt)}
        how |= {"threshold": "replayed(t, i) > 0", "refractory": "dt", "name": f"stand_in_{end}"}
        return NeuronGroup(CELLS, f"{model}\nreplay_total : 1", namespace=names, **how)

    def _outcome(self, synapses: Synapses, weight: str, full: Quantity | float) -> Outcome:
        Network(synapses, synapses.source, synapses.target).run(STEPS * self._dt, namespace={})
        outcome = {"what was transmitted": np.array(synapses.target.replay_total_[:])}
        if self._text.weight:
            outcome["the weights"] = np.array(synapses.state(weight)[:] / full)
        return outcome

    def _adapted(self) -> Outcome:
        site, cells = self._adaptation.site, {}
        for end, real in site.cells.items():
            names = real.equations.names - OF_REFRACTORINESS
            model = "\n".join(f"{n} : {unit_text(real.variables[n].dim)}" for n in sorted(names))
            cells[end] = self._cells(end, model, {}, method="euler")
            vars(role_of(cells[end])).update(vars(role_of(real)))
        for (variable, end), values in self._states.items():
            cells[end].variables[variable].set_value(values)
        site = site._replace(cells=cells, transmission=ADDING_UP)
        projection = Projection([self._adaptation.rule], site, Connections())
        projection.connect(1, None, None)
        synapses, (rule,) = projection.synapses, projection.rules
        if self._text.weight not in self._text.initial:
            synapses.w = self._first
        if "reward" in synapses.variables:
            synapses.reward = 1
        outcome = self._outcome(synapses, "w", 1)
        for (name, end), found in self._adaptation.borrowed.items():
            outcome[f"{name}_{end}"] = _as_meant(cells[end].state(found.variable), found.form)
        for end, added in rule.added.items():
            outcome |= {f"{name}_{end}": np.array(cells[end].state(added[name])) for name in added}
        return outcome

    def _original_cells(self, end: str, constants: Mapping[str, object]) -> NeuronGroup:
        text, given = self._text, self._text.given
        used = {name: found for (name, at), found in self._adaptation.borrowed.items() if at == end}
        used = {name: used[name] for name in used if name not in OF_REFRACTORINESS}
        units = {name: found.dim for name, found in used.items()}
        units |= dict.fromkeys(text.sums if end == "post" else (), 1)
        model = equations_text(given(f"{end}_equations", ""))
        model += "".join(f"{name} : {unit_text(unit)}\n" for name, unit in units.items())
        how = {"reset": given(f"{end}_reset"), "method": given("method")}
        cells = self._cells(end, model, constants, **how)
        for name, (variable, _, form) in used.items():
            cells.variables[name].set_value(_as_meant(self._states[variable, end], form))
        return cells

    def _completed(self, code: str) -> str:
        """The user's code, followed by what the docs say becomes of `dw` and the bounds."""
        text, block = self._text, statements_in(code)
        lines = [line.strip() for line in code.splitlines()]
        for name in ("w", *text.memory):
            if text.sets_change(block, name):
                lines.append(f"{text.weight if name == 'w' else name} += d{name}")
        if text.changes_weight and np.isfinite(self._adaptation.bounds).any():
            low, high = (as_text(end * text.full_weight) for end in self._adaptation.bounds)
            lines.append(f"{text.weight} = clip({text.weight}, {low}, {high})")
        return "\n".join(lines)

    def _original_synapses(self) -> Synapses:
        text, adaptation, given = self._text, self._adaptation, self._text.given
        constants = {"reward": 1, "every": given("every"), "full_weight": text.full_weight}
        constants |= {**adaptation.rule.constants, **text.namespace}
        source, target = (self._original_cells(end, constants) for end in ENDS)
        code = {}
        for end in ENDS:
            own = given(f"on_{end}") or {}
            named = own if isinstance(own, Mapping) else {end: own}
            code[f"on_{end}"] = {name: self._completed(lines) for name, lines in named.items()}
        if adaptation.transmitted:
            self._gather(target, code["on_pre"])
        else:  # the circuit's own pathway, which comes first
            strength = f"{text.weight} / full_weight" if text.weight else "1"
            code["on_pre"]["Circuit"] = f"replay_total_post += {strength}"
        model = equations_text(given("traces", ""))
        model += "".join(f"{name} : 1\n" for name in text.variables - text.model.names)
        model += "".join(f"{name}_post = {term} : 1 (summed)\n" for name, term in text.sums.items())
        if text.weight and text.weight not in text.model:
            model += f"w : {unit_text(text.full_weight)}"
        how = {"method": given("method"), "namespace": constants, "name": adaptation.site.name}
        synapses = Synapses(source, target, model, **code, **how)
        synapses.connect()
        if text.equation:
            synapses.run_regularly(self._completed(given("equation")), given("every"), when="end")
        if text.weight in text.stepped:
            synapses.run_regularly(self._completed(""), when="after_groups")
        for name in text.sums:
            synapses.summed_updaters[f"{name}_post"]._clock = Clock(given("every") or SUMS_EVERY)
        return synapses

    def _original(self) -> Outcome:
        text, synapses = self._text, self._original_synapses()
        cells = {"pre": synapses.source, "post": synapses.target}
        for name, value in text.initial.items():
            for group in [cells[end] for end in ENDS if name in text.added[end]] or [synapses]:
                set_initial(group, name, value)
        if text.weight and text.weight not in text.initial:
            set_initial(synapses, text.weight, self._first * text.full_weight)
        for way in text.pathways:
            set_initial(getattr(synapses, way.name), "delay", way.delay)
        outcome = self._outcome(synapses, text.weight or "", text.full_weight)
        added = [(name, end) for end in ENDS for name in text.added[end]]
        for name, end in (*added, *self._adaptation.borrowed):
            outcome[f"{name}_{end}"] = np.array(cells[end].state(name))
        return outcome

    def _gather(self, target: NeuronGroup, on_pre: dict[str, str]) -> None:
        """Give the target the variable that the rule transmits to, and add up what arrives."""
        line, full = self._adaptation.transmitted[0], self._adaptation.full_effect
        name = end_of(line.variable)[0]
        if name in target.variables:  # the rule reads it too, and a stand-in's must stay as it is
            for way, code in on_pre.items():
                on_pre[way] = re.sub(rf"\b{name}(_post)?(?=\s*[-+]=)", "replay_sent_post", code)
            name = "replay_sent"
        add_equations(target, f"{name} : {unit_text(full)}")
        share = f"dt / ({as_text(ONE_SPIKE)})" if line.operation == "=" else "1"
        gathering = f"replay_total += {share} * {name} / ({as_text(full)}); {name} *= 0"
        target.run_regularly(gathering, when="after_synapses")


def cell_difference(dynamics: PrincipalCells) -> str | None:
    """What differs between a circuit's cells and the pasted cell alone, under a steady input."""
    cell, found = dynamics.cell, dynamics.response()

    def outcome(cells: NeuronGroup, names: Mapping[str, str]) -> Outcome:
        cells.variables[names[cell.input or ""]].set_value(found.usual)
        own = [cells.state_updater, cells.subexpression_updater]
        own += [cells.thresholder["spike"], cells.resetter["spike"]]
        for part in within(*cells.contained_objects):
            part.active = any(part is runner for runner in own)
        Network(cells).run(CELL_DURATION, namespace={})
        stored = equations_in(cell.neuron)
        return {f"`{n}`": np.array(cells.state(names[n])) for n in stored.diff_eq_names}

    def adapted() -> Outcome:
        cells = dynamics.changed({"cell_spread": {}}).assembly(CELLS).units
        return outcome(cells, role_of(cells).own_names)

    def original() -> Outcome:
        how = {name: getattr(dynamics, name) for name in ("threshold", "refractory", "method")}
        how["reset"] = dynamics.reset or ""
        cells = NeuronGroup(CELLS, dynamics.neuron, namespace=dict(cell.namespace), **how)
        cell.started(cells)
        return outcome(cells, {name: name for name in cells.variables})

    return _difference(cell.dt, adapted, original)
