"""A category learner that starts from pixels. It is ours, and in neither paper.

Its wholes, attention and outputs follow ALCOVE (Kruschke, 1992), and wholes are recruited as in
SUSTAIN (Love, Medin and Gureckis, 2004). Its parts are a novelty filter (Kohonen and Oja, 1976).
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from brian2 import NeuronGroup, Synapses, defaultclock
from pydantic import Field, model_validator

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.circuit import Classifier
from perceptlab.circuits.parts import connect_blocks, declared, in_order, only_while
from perceptlab.circuits.retina import Retina, in_channels
from perceptlab.circuits.wiring import Wiring

USUAL_FIELD, LEAST_ATTENTION = 8, 1e-6

# The next free unit of a field answers to whatever its parts leave unexplained.
SEE_PARTS = """
    fresh = alive * is_next * int(unexplained > tolerance**2)
    a = alive * drive + fresh * sqrt(unexplained)
"""
WHOLE = "distance unattended apart fits agrees narrowed gain blame"
SEE_WHOLES = """
    gain = clip(narrowed, sensitivity, inf)
    a = alive * known * exp(-gain * distance)
"""
# A whole that can hardly tell its own picture from one of another category narrows its tuning.
RECRUIT = """
    fresh = is_next * int(fits == 0)
    is_rival = known * (1 - agrees) * int(apart > 0)
    narrowed = clip(narrowed, is_rival * separation / (unattended + 1e-12), inf)
"""
LEARN = """
    w += rate * step_post * a_pre + imprint * fresh_pre * teacher_post
    label += fresh_pre * teacher_post
"""
# A teacher that is humble: going beyond 1, or below 0, is no error.
MISS = "miss = teacher * clip(1 - out, 0, inf) - (1 - teacher) * clip(out, 0, inf)"
# However many wholes are active, one step does not take an output past its target.
DAMP = "step = miss / clip(rate * crowd, 1, inf)"


def _joined(source: Any, target: Any, name: str, model: str, blocks: int = 1, **on: str) -> Any:
    return connect_blocks(Synapses(source, target, model, name=name, **on), blocks)


def _recruitable(name: str, clusters: int, size: int, model: str) -> tuple[Any, Any]:
    """Cells that wait in line. One that is `fresh` in a lesson spikes, and the next moves up."""
    cells = NeuronGroup(
        clusters * size,
        declared(f"a alive fresh is_next known {model}"),
        threshold="fresh > 0",
        reset="known = 1\nis_next = 0",
        name=name,
    )
    cells.alive, cells.is_next = 1, f"int(i % {size} == 0)"
    line = Synapses(
        cells, cells, on_pre=f"is_next_post += int(j % {size} > 0)", name=f"{name}_line"
    )
    line.connect(j="(i + 1) % N_post")
    return cells, line


class Wholes(Classifier):
    """Learned parts feed units that stand for wholes, with attention to fields."""

    levels = ("discrete",)
    builds_from_parameters = True
    answers_as_it_learns, graded_choice = True, "ratio"
    free: ClassVar[Mapping[str, tuple[float, float]]] = {
        "sensitivity": (0.5, 200),
        "rate": (0, 1),
        "attention_rate": (0, 10),
        "separation": (0, 2),
    }
    choices = (
        "The circuit of parts and wholes is ours. It follows ALCOVE (Kruschke, 1992) and SUSTAIN "
        "(Love, Medin and Gureckis, 2004), but gets only pixels and feedback.",
    )

    field: int | None = Field(default=None, ge=1, description="side of a field; none is about 8")
    units: int = Field(default=32, ge=1, description="most parts in a field")
    wholes: int = Field(default=256, ge=1, description="most wholes")
    tolerance: float = Field(default=0.005, ge=1e-6, description="mismatch that recruits nothing")
    sensitivity: float = Field(default=4.35, ge=0, description="a whole's fall with its mismatch")
    rate: float = Field(default=0.166, ge=0, description="learning rate of the outputs")
    imprint: float = Field(default=0.4, ge=0, description="a new whole's weight to its category")
    attention_rate: float = Field(default=0.85, ge=0, description="learning rate of attention")
    separation: float = Field(default=1, ge=0, description="least fall to another category")
    gamma: float = Field(default=1.35, ge=0, description="ratio: the power of each output")
    baseline: float = Field(default=0.1, ge=0, description="ratio: added to each output")

    @model_validator(mode="after")
    def _fields_fit(self) -> Self:
        self.retina.check()
        return self

    @property
    def retina(self) -> Retina:
        sides = (side for side in range(1, self.size + 1) if self.size % side == 0)
        field = self.field or min(sides, key=lambda side: abs(np.log(side / USUAL_FIELD)))
        return Retina(self.size, field, field)

    @property
    def field_inputs(self) -> int:
        return self.retina.field**2 * self.channels

    @property
    def synapse_count(self) -> int:
        return 2 * self.retina.fields * self.units * (self.field_inputs + self.wholes)

    def encode(self, images: Array) -> Array:
        """The gain falls with the ink, so that a sharp drawing has a length of about 1."""
        inputs = self.retina.inputs(in_channels(images, self.channels)).reshape(len(images), -1)
        return np.asarray(inputs / np.sqrt(1 + inputs.sum(axis=1, keepdims=True, dtype=float)))

    def build(self) -> Wiring:
        defaultclock.dt = self.dynamics.cluster_timing().step
        count = self.retina.fields
        retina = NeuronGroup(count * self.field_inputs, declared("x explained"), name="retina")
        units, unit_line = _recruitable("units", count, self.units, "drive unexplained")
        wholes, whole_line = _recruitable("wholes", 1, self.wholes, WHOLE)
        fields = NeuronGroup(count, declared("attention energy pull total"), name="fields")
        novelty = NeuronGroup(1, declared("fits"), name="novelty")
        outputs = NeuronGroup(self.outputs or 1, declared("out teacher crowd step"), name="outputs")
        fields.attention = 1 / count

        # A new part is what was unexplained, so the old parts keep their meaning.
        feedforward = _joined(
            retina,
            units,
            "feedforward",
            """w : 1
            drive_post = w * x_pre : 1 (summed)
            unexplained_post = (x_pre - explained_pre)**2 : 1 (summed)""",
            count,
            on_post="w = (x_pre - explained_pre) / sqrt(unexplained_post)",
        )
        feedback = _joined(
            units,
            retina,
            "feedback",
            "w : 1\nexplained_post = w * drive_pre : 1 (summed)",
            count,
            on_pre="w = (x_post - explained_post) / sqrt(unexplained_pre)",
        )
        pooling = _joined(units, fields, "pooling", "energy_post = a_pre**2 : 1 (summed)", count)

        # A whole has a branch for each field, and there the synapses from that field's parts meet.
        memory = _joined(units, wholes, "memory", "w : 1", on_post="w = a_pre")
        branches = _joined(
            fields,
            wholes,
            "branches",
            declared("overlap stored mismatch")
            + """distance_post = attention_pre * mismatch : 1 (summed)
            apart_post = int(mismatch > tolerance * sqrt(N_pre)) : 1 (summed)
            unattended_post = mismatch * (1.0 / N_pre) : 1 (summed)
            pull_pre = blame_post * mismatch : 1 (summed)""",
            on_post="stored = energy_pre",
        )
        matching = Synapses(
            units, branches, "overlap_post = w * a_pre : 1 (summed)", name="matching"
        )
        matching.variables.add_reference("w", memory, index="_idx")
        connect_blocks(matching, count)
        familiar = _joined(
            wholes, novelty, "familiar", "fits_post = known_pre * int(apart_pre == 0) : 1 (summed)"
        )
        vetoing = _joined(novelty, wholes, "vetoing", "fits_post = fits_pre : 1 (summed)")
        output = _joined(
            wholes,
            outputs,
            "output",
            """w : 1
            label : 1
            agrees_pre = label * teacher_post : 1 (summed)
            out_post = w * a_pre : 1 (summed)
            crowd_post = a_pre**2 : 1 (summed)
            blame_pre = w * step_post * a_pre * gain_pre : 1 (summed)""",
        )
        sharing = _joined(fields, fields, "sharing", "total_post = attention_pre : 1 (summed)")

        answering = [
            feedforward.summed_updaters["drive_post"],
            feedback,
            feedforward.summed_updaters["unexplained_post"],
            units.run_regularly(SEE_PARTS),
            pooling,
            matching,
            branches.run_regularly(
                "mismatch = sqrt(N_pre * clip(energy_pre + stored - 2 * overlap, 0, inf))"
            ),
            branches.summed_updaters["distance_post"],
            wholes.run_regularly(SEE_WHOLES),
            output.summed_updaters["out_post"],
        ]
        learning = [
            branches.summed_updaters["apart_post"],
            familiar.summed_updaters["fits_post"],
            vetoing.summed_updaters["fits_post"],
            branches.summed_updaters["unattended_post"],
            output.summed_updaters["agrees_pre"],
            wholes.run_regularly(RECRUIT),
            output.summed_updaters["crowd_post"],
            outputs.run_regularly(f"{MISS}\n{DAMP}"),
            output.summed_updaters["blame_pre"],
            branches.summed_updaters["pull_pre"],
            output.run_regularly(LEARN),
            fields.run_regularly(
                f"attention = clip(attention - attention_rate * pull / N, {LEAST_ATTENTION}, inf)"
            ),
            sharing.summed_updaters["total_post"],
            fields.run_regularly("attention /= total"),
        ]
        in_order(*answering, *learning)
        for step in (*learning, wholes.thresholder["spike"], wholes.resetter["spike"]):
            only_while("taught", step)
        for step in (whole_line.pre, memory.post, branches.post):
            only_while("taught", step)
        for step in (units.thresholder["spike"], units.resetter["spike"]):
            only_while("learning", step)
        for step in (unit_line.pre, feedforward.post, feedback.pre):
            only_while("learning", step)

        cells = retina, units, wholes, fields, novelty, outputs
        parts = feedforward, feedback, unit_line, pooling
        rest = memory, branches, matching, whole_line, familiar, vetoing, output, sharing
        return Wiring(
            [*cells, *parts, *rest],
            stimulus=retina.x,
            teacher=outputs.teacher if self.outputs else None,
            responses={"out": outputs.out} if self.outputs else {},
            learned=[
                *(feedforward.w, feedback.w, units.known, units.is_next),
                *(memory.w, branches.stored, wholes.known, wholes.is_next),
                *(wholes.narrowed, fields.attention, output.w, output.label),
            ],
            axes={
                "feedforward": ("field", "unit", "pixel"),
                "feedback": ("field", "pixel", "unit"),
                "memory": ("whole", "part"),
                "branches": ("whole", "field"),
                "output": ("output", "whole"),
            },
        )
