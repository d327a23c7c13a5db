"""All that the live view is at one moment, and how that is described to the page."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from brian2 import Synapses

from perceptlab.circuits import Circuit, Manipulation
from perceptlab.protocols.watching import panels
from perceptlab.protocols.watching.branch import Branch, Place
from perceptlab.protocols.watching.controls import MOST_UPLOADED, Control, controls_of
from perceptlab.protocols.watching.replay import without
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.display import as_png


@lru_cache(maxsize=256)
def _png(stimulus: Stimulus) -> str:
    return as_png(stimulus.pixels)


@dataclass(frozen=True)
class Scene:
    """The branches have their steps in common, and differ in what holds during them."""

    branches: tuple[Branch, ...]
    place: Place
    stimulus: Stimulus
    tray: dict[Stimulus, str | None]  # the stimuli on offer, with their categories
    chosen: tuple[int, ...] = (0,)  # the branches that lessons and changes apply to
    cell: panels.Cell | None = None
    tests: int = 0

    @property
    def end(self) -> Place:
        """The last step has no trials. It holds the settings once all the others are over."""
        return Place(len(self.branches[0].steps) - 1)

    def length(self, step: int) -> int:
        """The trials of a step, in the branch where it has most."""
        return max(branch.length(step) for branch in self.branches)

    def circuit(self, number: int) -> Circuit:
        """That of a branch, as it is now."""
        branch = self.branches[number]
        return branch.excerpts[self.place.step].circuit(branch.kept[Place(0)].circuit)

    def parameter_controls(self) -> dict[str, Control]:
        """Those of the first chosen branch. A circuit may bring its own dynamics."""
        controls = dict(controls_of(self.circuit(self.chosen[0])))
        is_used = self.branches[self.chosen[0]].machine.uses_dynamics
        return controls if is_used else without(controls, ["dynamics"])

    def lesion_controls(self) -> dict[str, Control]:
        """Those of the first chosen branch."""
        branch = self.branches[self.chosen[0]]
        lesion = branch.excerpts[self.place.step].manipulation or Manipulation()
        groups = branch.machine.wiring.groups.items()
        cuts = ["None", *(name for name, group in groups if isinstance(group, Synapses))]
        meaning = Manipulation.model_fields["cut"].description
        cut = {"value": str(lesion.cut), "meaning": meaning, "choices": cuts}
        return {**dict(controls_of(lesion)), "cut": cut}

    def described(self) -> dict[str, Any]:
        """As JSON. Each branch is tested with the stimulus."""
        first = self.branches[0]
        return {
            "title": first.replay.origin.title,
            "steps": [(e.name, self.length(at)) for at, e in enumerate(first.excerpts[:-1])],
            "place": self.place,
            "stimulus": {"png": _png(self.stimulus), "shape": self.stimulus.shape},
            "tray": [
                (s.name, _png(s), label, s == self.stimulus) for s, label in self.tray.items()
            ],
            "categories": first.replay.categories,
            "chosen": self.chosen,
            "parameters": self.parameter_controls(),
            "lesion": self.lesion_controls(),
            "branches": [self._branch(number) for number in range(len(self.branches))],
            "most_uploaded": MOST_UPLOADED,
        }

    def _branch(self, number: int) -> dict[str, Any]:
        branch, circuit = self.branches[number], self.circuit(number)
        moment, step = branch.at(self.place), branch.steps[self.place.step]
        weights, wiring = moment.learner.weights, branch.machine.wiring
        signals = panels.signals_of(circuit, wiring)
        (trial,) = branch.tested(self.place, [self.stimulus], signals, self.tests)
        sizes = {name: len(wiring[name]) for name in panels.cells_of(wiring)}
        cell, traces = self.cell, trial.traces or {}
        if not (cell and cell[1] < sizes.get(cell[0], 0)):  # the busiest
            group = "units" if "units" in sizes else next(iter(sizes), "")
            fired = traces[f"{group}_spike_neuron"].values if group else np.arange(0)
            cell = group, int(np.bincount(fired, minlength=1).argmax())
        learned = list(panels.learned(circuit, wiring, weights, trial.responses))
        shown = [*panels.answered(circuit, weights, trial), *learned[:1], self._curve(branch)]
        shown += panels.recorded(traces, wiring, cell) if traces else []
        shown += [*learned[1:], *panels.other_responses(trial)]
        dynamics = circuit.dynamics.kind() if branch.machine.uses_dynamics else "its own"
        changes = {**branch.replay.options.get("settings", {}), **step.settings, **step.lesion}
        return {
            "about": [f"{circuit.kind()} circuit", f"{dynamics} dynamics"],
            "changes": [f"{name} = {value}" for name, value in changes.items()],
            "fault": moment.fault,
            "panels": shown,
            "groups": sizes,
            "cell": cell,
        }

    def _curve(self, branch: Branch) -> panels.Panel:
        """Each step in which it learned gets the same width, and early trials more of that."""
        points = sorted((at, point) for at, point in branch.curve.items() if at <= self.place)
        steps, lines = list(dict.fromkeys(at.step for at, _ in points)), dict[str, Any]()
        for (step, trial), point in points:
            x = steps.index(step) + math.log1p(trial) / math.log1p(self.length(step))
            for name, value in point.items():
                line = lines.setdefault(name, {"label": name, "x": [], "y": []})
                line["x"].append(x)
                line["y"].append(value)
        return {
            "kind": "plot",
            "title": "Learning curve",
            "note": "How well it knows a sample of what each phase teaches, from 0 to 1.",
            "lines": list(lines.values()),
            "bands": [branch.excerpts[step].name for step in steps],
            "x": "trials of each phase, on a log scale",
        }
