"""The two ways in which `Wholes` matches a picture with each whole: by dimensions, or by places."""

from collections.abc import Sequence
from typing import NamedTuple

from brian2 import BrianObject, Group, NeuronGroup, Synapses
from brian2.core.variables import VariableView

from perceptlab.circuits.parts import connect_blocks, declared, only_while

# A whole has a branch for each thing that can be attended to.
BRANCH = """
    stored : 1
    mismatch : 1
    distance_post = attended_pre * gate_pre * mismatch : 1 (summed)
    unattended_post = even_pre * mismatch : 1 (summed)
    pull_pre = blame_post * mismatch : 1 (summed)
"""
ATTENTION = "attention attended even gate pull shift length total"

# A whole that has narrowed heeds all the front end's detail, or else all places the more.
BY_DIMENSIONS = """
    apart = int(squares > tolerance**2)
    gain = sensitivity
    a = alive * known * exp(-gain * distance - narrowed * detail)
"""
NARROW_ON_DETAIL = "(separation - sensitivity * unattended) / (detail + 1e-12)"
BY_PLACES = """
    gain = clip(narrowed, sensitivity, inf)
    a = alive * known * exp(-gain * distance)
"""
NARROW_ON_PLACES = "separation / (unattended + 1e-12)"
# The next free unit of a field answers to whatever its parts leave unexplained.
SEE_PARTS = """
    wanted = int(unexplained > tolerance**2)
    fresh = alive * is_next * wanted
    a = alive * drive + fresh * sqrt(unexplained)
"""


class Matching(NamedTuple):
    """The layers between the stimulus and the wholes."""

    stimulus: VariableView
    attended: NeuronGroup  # the dimensions, or the fields
    branches: Synapses  # from those to the wholes
    objects: Sequence[BrianObject]
    steps: Sequence[BrianObject]  # in order, they give each whole its `a`, `detail` and `apart`
    narrowest: str  # the tuning at which a whole's activity is `exp(-separation)`
    responses: dict[str, VariableView]
    learned: Sequence[VariableView]
    axes: dict[str, tuple[str, ...]]


def joined(
    source: Group, target: Group, name: str, model: str, blocks: int = 1, **on: str
) -> Synapses:
    """Synapses from all to all, within so many blocks. They take spikes only in lessons."""
    synapses = connect_blocks(Synapses(source, target, model, name=name, **on), blocks)
    for pathway in on:
        only_while("learning", getattr(synapses, pathway.removeprefix("on_")))
    return synapses


def recruitable(name: str, clusters: int, size: int, model: str) -> tuple[NeuronGroup, Synapses]:
    """Cells that wait in line. One that is `fresh` in a lesson spikes, and the next moves up.

    The last of a line counts the lessons in which a cell was `wanted`, and none was left.
    """
    cells = NeuronGroup(
        clusters * size,
        declared(f"a alive wanted fresh is_next known missed {model}"),
        threshold="fresh > 0",
        reset="known = 1\nis_next = 0",
        name=name,
    )
    cells.alive, cells.is_next = 1, f"int(i % {size} == 0)"
    moving_up = f"is_next_post += int(j % {size} > 0)"
    line = Synapses(cells, cells, on_pre=moving_up, name=f"{name}_line")
    line.connect(j="(i + 1) % N_post")
    counting = f"missed += wanted * known * int(i % {size} == {size - 1})"
    steps = cells.run_regularly(counting, when="before_thresholds"), line.pre
    for step in (*steps, cells.thresholder["spike"], cells.resetter["spike"]):
        only_while("learning", step)
    return cells, line


def by_dimensions(wholes: NeuronGroup, inputs: int, count: int) -> Matching:
    """A whole keeps its picture's value on each dimension, and all of the front end's outputs."""
    front = NeuronGroup(inputs, "x : 1", name="front")
    dimensions = NeuronGroup(
        count, declared(f"a alive drive offset {ATTENTION}"), name="dimensions"
    )
    dimensions.alive = dimensions.gate = 1
    sums = "w : 1\ndrive_post = w * x_pre : 1 (summed)"
    feedforward = joined(front, dimensions, "feedforward", sums)
    squares = "w : 1\nsquares_post = (x_pre - w)**2 : 1 (summed)"
    memory = joined(front, wholes, "memory", squares, on_post="w = x_pre")
    branches = joined(dimensions, wholes, "branches", BRANCH, on_post="stored = a_pre")
    steps = [
        feedforward.summed_updaters["drive_post"],
        dimensions.run_regularly("a = alive * tanh(drive + offset)\nattended = attention"),
        memory.summed_updaters["squares_post"],
        branches.run_regularly("mismatch = abs(a_pre - stored)"),
        branches.summed_updaters["distance_post"],
        wholes.run_regularly(f"detail = sqrt(squares / {inputs})\n{BY_DIMENSIONS}"),
        branches.summed_updaters["unattended_post"],
    ]
    return Matching(
        front.x,
        dimensions,
        branches,
        [front, feedforward, memory],
        steps,
        NARROW_ON_DETAIL,
        {"position": dimensions.a},
        [feedforward.w, dimensions.offset, dimensions.even, memory.w],
        {
            "feedforward": ("dimensions", "front"),
            "memory": ("whole", "front"),
            "branches": ("whole", "dimensions"),
        },
    )


def by_places(wholes: NeuronGroup, count: int, inputs: int, size: int) -> Matching:
    """A whole keeps its picture as parts: up to `size` in each of `count` fields of `inputs`."""
    retina = NeuronGroup(count * inputs, declared("x explained"), name="retina")
    units, line = recruitable("units", count, size, "drive unexplained")
    fields = NeuronGroup(count, declared(f"energy inked {ATTENTION}"), name="fields")
    fields.attention = fields.even = 1 / count

    # A new part is what was unexplained, so the old parts keep their meaning.
    feedforward = joined(
        retina,
        units,
        "feedforward",
        """w : 1
        drive_post = w * x_pre : 1 (summed)
        unexplained_post = (x_pre - explained_pre)**2 : 1 (summed)""",
        count,
        on_post="w = (x_pre - explained_pre) / sqrt(unexplained_post)",
    )
    feedback = joined(
        units,
        retina,
        "feedback",
        "w : 1\nexplained_post = w * drive_pre : 1 (summed)",
        count,
        on_pre="w = (x_post - explained_post) / sqrt(unexplained_pre)",
    )
    pooling = joined(units, fields, "pooling", "energy_post = a_pre**2 : 1 (summed)", count)
    gating = joined(fields, fields, "gating", "inked_post = attention_pre * gate_pre : 1 (summed)")

    # On a whole's branch for a field, the synapses from that field's parts meet.
    memory = joined(units, wholes, "memory", "w : 1", on_post="w = a_pre")
    apart = "apart_post = int(mismatch > tolerance * sqrt(N_pre)) : 1 (summed)"
    model = f"{BRANCH}overlap : 1\n{apart}"
    branches = joined(fields, wholes, "branches", model, on_post="stored = energy_pre")
    matching = Synapses(units, branches, "overlap_post = w * a_pre : 1 (summed)", name="matching")
    matching.variables.add_reference("w", memory, index="_idx")
    connect_blocks(matching, count)
    steps = [
        feedforward.summed_updaters["drive_post"],
        feedback,
        feedforward.summed_updaters["unexplained_post"],
        units.run_regularly(SEE_PARTS),
        pooling,
        fields.run_regularly("gate = 1 - salience + salience * sqrt(N * energy)"),
        gating,
        fields.run_regularly("gate /= inked\nattended = attention"),
        matching,
        branches.run_regularly(
            "mismatch = sqrt(N_pre * clip(energy_pre + stored - 2 * overlap, 0, inf))"
        ),
        branches.summed_updaters["distance_post"],
        branches.summed_updaters["unattended_post"],
        wholes.run_regularly(f"detail = unattended\n{BY_PLACES}"),
        only_while("learning", branches.summed_updaters["apart_post"]),
    ]
    return Matching(
        retina.x,
        fields,
        branches,
        [retina, units, line, feedforward, feedback, pooling, gating, memory, matching],
        steps,
        NARROW_ON_PLACES,
        {},
        [feedforward.w, feedback.w, units.known, units.is_next, units.missed, memory.w],
        {
            "feedforward": ("field", "unit", "pixel"),
            "feedback": ("field", "pixel", "unit"),
            "memory": ("whole", "part"),
            "branches": ("whole", "field"),
        },
    )
