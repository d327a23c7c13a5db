"""A circuit whose features depend on what it was taught. It is ours, and in neither paper.

A part is the ink of one field. A chunk is some parts in an arrangement. Both are learned by
competing units: every unit has a copy at each shift, the copies share their weights, and the best
copy of all wins. Units are recruited as in adaptive resonance (Carpenter and Grossberg, 1987).
"""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np
from brian2 import BrianObject, Group, NeuronGroup, Synapses, defaultclock
from brian2.core.variables import VariableView
from pydantic import Field

from perceptlab.circuits.arrays import Array, Labelled, Weights
from perceptlab.circuits.circuit import Classifier
from perceptlab.circuits.comparing import relative_difference
from perceptlab.circuits.parts import connect_blocks, declared, only_while, shared
from perceptlab.circuits.perceptual import add_rivalry
from perceptlab.circuits.retina import Retina, in_channels
from perceptlab.circuits.wiring import Period, Wiring

RIM = 1  # pixels round its field that a part may take in, since it was first seen off centre
EXACT = 0.98  # the cosine that a strict part asks for
AXES = {"templates": ("part", "part_pixel"), "branches": ("chunk", "place")}

# Both layers. A copy bids its `fit` to the input. A unit that may be recruited makes an `offer`
# at its home shift instead, which is greater the less it is used. The best bid is a unit's `net`.
UNIT = declared("net rivals alive offer fresh wins idle") + shared("parsing")
DISUSE = "disuse = (1 + idle) / (wins + 1e-3) : 1"
COPY = declared("drive in_view bid beaten is_home") + shared("parsing")
BID = "bid = clip(fit, offer * is_home, inf); beaten = 0; drive = 0"
BEAT = "beaten_post += int(bid_pre > bid_post or (bid_pre == bid_post and i < j))"
BEST = "net_post = alive_post * bid_pre * int(beaten_pre == 0) : 1 (summed)"
HAS_WON = "net > 0 and rivals == 0"

# A field holds the `identity` of its part, which is `unexplained` until a chunk takes it.
FIELD = declared("identity explained unexplained leftover ahead confused") + shared("taught")
NAME = "identity_post += identity_pre * int(j == place); unexplained_post += int(j == place)"
TALLY = """
    leftover_post = unexplained_pre : 1 (summed)
    ahead_post = unexplained_pre * int(i < j) : 1 (summed)
"""

# Parts. The fit is a cosine, which is lower if a shift leaves some of the field's `ink` out of
# view. While no unit is `free`, the best part stands in however poorly it fits.
SEE_INK = "drive_post += w * x_pre; in_view_post += x_pre**2 * clip(w, is_core, 1)"
OFFER_PART = """
    is_free = alive > 0 and disuse > patience
    offer = int(is_free and ink >= least_ink) * (vigilance - 1e-3 / (1 + disuse))
"""
FIT_PART = """
    cosine = drive / sqrt(energy * clip((in_view + ink) / 2, in_view, inf) + 1e-12)
    is_close = cosine >= vigilance * int(free > 0) and cosine >= EXACT * strict * int(wins > 0)
    fit = cosine * int(ink >= least_ink and is_close and (wins > 0 or is_home > 0))
    in_view = 0
"""
# A unit that is recruited again gets another identity, so no chunk takes it for its old part.
PART_WINS = """
    fresh = int(net == offer)
    wins = wins * (1 - fresh) + 1
    identity += fresh * N
    strict *= 1 - fresh
    idle = 0
    energy = 0
"""
# Its weights are the mean of the patches that it has won.
LEARN_PART = """
    goal = passed_pre * int(is_core_pre > 0 or (wins_post > 1 and strict_post == 0))
    w += (goal - w) * clip((1 - frozen) / wins_post, fresh_post, 1)
    inexact_post += is_core_pre * int(abs(passed_pre - w) > 0.1)
    energy_post += w**2
"""
# If a chunk fits the whole picture and yet is wrong, the parts are too coarse. Those that fitted
# loosely become strict, and start again from their next win.
DOUBT = """
    doubted = int(inexact > 0 and confused > 0 and frozen == 0)
    strict = clip(strict + doubted, 0, 1)
    wins *= 1 - doubted
    idle += 1
"""

# Chunks. A branch of a chunk has `wanted` one part at one place. Its weight is the share of the
# chunk's lessons in which that part was `seen` there, and it counts as far as that is over a half.
BRANCH = """
    extent_post = clip(2 * w - 1, 0, 1) : 1 (summed)
    count_post = int(identity_pre > 0) : 1 (summed)
    leftover_post = unexplained_pre : 1 (summed)
    confused_pre = confused_post : 1 (summed)
"""
SEE_PART = "drive_post += clip(2 * w - 1, 0, 1) * int(identity_pre == wanted)"
# Among equal fits, the chunk that is where it was learned wins, and then the more practised.
FIT_CHUNK = """
    match = drive - penalty * practice * (extent - drive)
    fit = parsing * int(a == 0 and match > 1e-6) * (match + 1e-4 * is_home + 1e-6 * practice)
"""
CHUNK_WINS = "fresh = 1 - parsing; a += parsing * practice * net / sqrt(extent * count + 1e-12)"
EXPLAIN = """
    seen += unexplained_pre * identity_pre
    explained_pre += int(identity_pre == wanted and w > 0.5)
"""
# A new chunk takes what is unexplained. If nothing is and yet the answer was wrong, it takes all.
GATHER = """
    unexplained += taught * int(leftover == 0 and identity > 0 and frozen == 0)
    unexplained *= int(ahead == 0 or frozen == 0)
"""
OFFER_CHUNK = """
    offer = disuse * int(a == 0 and leftover > 0 and (right == 0 or frozen == 1))
    confused = int(a > 0.999 * practice and right == 0 and support != 0)
"""
# A chunk learns only if it won, and did not speak against the right answer.
PRACTISE = """
    learns = int(fresh > 0 or (a > 0 and support > -1e-9))
    wins = wins * (1 - fresh) + learns
    idle = (idle + 1) * (1 - learns)
    lessons += 1
    made += fresh * (lessons - made)
"""
LEARN_CHUNK = """
    wanted += fresh_post * (seen - wanted)
    pace = learns_post * clip((1 - frozen) / clip(wins_post, 1, inf), fresh_post, 1)
    w += pace * (int(seen == wanted and seen > 0) - w)
"""

# Outputs. They learn by the delta rule, from the error of their softmax.
OUTPUT = """
    out_post = w * a_pre : 1 (summed)
    right_pre = teacher_post * int(at_least_post == 1) : 1 (summed)
    support_pre = teacher_post * w : 1 (summed)
"""
SOFTMAX = """
    odds_post = exp(out_pre - out_post) : 1 (summed)  # one over the probability
    at_least_post = int(out_pre >= out_post) : 1 (summed)  # the outputs that are as active
"""
LEARN_OUTPUT = """
    error = taught * (teacher_post - 1 / odds_post)
    w = w * (1 - fresh_pre) + rate * error * (a_pre + fresh_pre)
"""


class Feature(NamedTuple):
    """A chunk: its `picture`, the lesson in which it was `made`, and how many it learned from."""

    picture: Array
    made: int
    wins: int


class Chunks(Classifier):
    """Competing units learn parts, and units above them learn chunks of parts.

    This circuit is ours. Gaze visits each field of the picture, where a part wins. Then chunks win
    in turn, anywhere in the picture, and each explains its parts away. A wrong answer, or a lesson
    without a label, recruits a chunk for what is left. The chunks alone feed the outputs.

    Parameters
    ----------
    field
        The side of a part in pixels, and of the fields into which the picture is cut.
    slack
        The pixels by which a part may lie beside the place in its field where it was first seen.
    parts, chunks
        The numbers of units in the two layers.
    span
        The most chunks that one picture is divided into.
    least_ink
        The pixels of ink below which a field counts as blank.
    vigilance
        The cosine below which a field's ink is a new part.
    patience
        The lessons for which each of its wins keeps an idle part from being recruited again.
    penalty
        What a missing part costs a practised chunk, where one that is there gains 1.
    maturity
        The number of its own lessons after which a chunk has half of its strength and strictness.
    rate
        The learning rate of the outputs.
    frozen
        A control. No part or chunk changes, and each new part becomes a chunk on its own.
    temperature, drift
        As in every `Classifier`. Their defaults suit outputs that are logarithms of odds.

    Examples
    --------
    >>> from perceptlab.protocols import Participant
    >>> from perceptlab.stimuli import text
    >>> reader = Participant(Chunks(size=16), categories=["horse", "ox"])
    >>> for _ in range(5):
    ...     trials = reader.present(text("马"), "horse"), reader.present(text("牛"), "ox")
    >>> [trial.choice for trial in trials]
    ['horse', 'ox']
    """

    levels = ("discrete",)
    builds_from_parameters = answers_as_it_learns = keeps_its_size = True
    free: ClassVar[Mapping[str, tuple[float, float]]] = {"rate": (0.05, 5), "maturity": (2, 50)}
    choices = (
        "The circuit of parts and chunks is ours. Its values were chosen to show the directions of "
        "the effects of feature learning, and were not fitted to people.",
    )

    size: int = Field(default=48, ge=1, description="side of the square retina, in pixels")
    field: int = Field(default=8, ge=1, description="side of a part, in pixels")
    slack: int = Field(default=2, ge=0, description="pixels by which a part may move")
    parts: int = Field(default=64, ge=1, description="units that learn parts")
    chunks: int = Field(default=48, ge=1, description="units that learn chunks")
    span: int = Field(default=6, ge=1, le=1000, description="most chunks in one picture")
    least_ink: float = Field(default=3, gt=0, description="a field with less counts as blank")
    vigilance: float = Field(default=0.7, ge=0.01, le=1, description="a worse fit is a new part")
    patience: float = Field(default=20, ge=1, lt=1000, description="lessons a win keeps a part")
    penalty: float = Field(default=2, ge=0, description="cost to a chunk of a missing part")
    maturity: float = Field(default=12, ge=0.01, description="lessons to half a chunk's strength")
    rate: float = Field(default=1, ge=0, le=20, description="learning rate of the outputs")
    frozen: bool = Field(default=False, description="features are single parts, and never change")
    temperature: float = Field(default=1, gt=0, description="softmax: more is more random")
    drift: float = Field(default=1.25, gt=0, description="response time: gain on the lead")

    @property
    def across(self) -> int:
        """The number of fields along one edge. The last may reach beyond the picture."""
        return -(-self.size // self.field)

    @property
    def synapse_count(self) -> int:
        shifts, inputs = (2 * self.slack + 1) ** 2, (self.field + 2 * RIM) ** 2 * self.channels
        return self.parts * shifts * (inputs + shifts) + 2 * self.chunks * self.across**4

    def encode(self, images: Array) -> Array:
        """Each field with the pixels round it. A faint picture is strengthened until one counts."""
        planes = in_channels(images, self.channels).reshape(len(images), *self.shape, -1)
        side, margin = self.across * self.field, self.slack + RIM
        edges = margin, margin + side - self.size
        planes = np.pad(planes.astype(float), [(0, 0), edges, edges, (0, 0)])
        inner = planes[:, margin:-margin, margin:-margin]
        inks = Retina(side, self.field, self.field).inputs(inner**2).sum(axis=2)
        views = Retina(side + 2 * margin, self.field + 2 * margin, self.field).inputs(planes)
        gain = np.sqrt(2 * self.least_ink / inks.max(axis=1, keepdims=True).clip(1e-9)).clip(1)
        return np.asarray(gain * views.reshape(len(images), -1))

    def build(self) -> Wiring:
        step, places = self.dynamics.cluster_timing().step, self.across**2
        defaultclock.dt = step
        fields = NeuronGroup(places, FIELD, threshold="unexplained > 0", reset="", name="fields")
        parts, chunks = _PartLayer(self, fields), _ChunkLayer(self, fields)
        for order, code in enumerate([*parts.steps, *chunks.steps, parts.doubting]):
            code.when, code.order = "groups", order  # a signal passes all in one time step
        answering = [
            Period(on="clearing"),
            Period(places * step, "scanning"),
            Period(self.span * step, "racing parsing"),
            Period(on="answering"),
        ]
        answer = {"out": chunks.outputs.out} if self.outputs else {}
        return Wiring(
            [fields, *parts.objects, *chunks.objects],
            stimulus=parts.retina.x,
            teacher=chunks.outputs.teacher if self.outputs else None,
            responses={"activity": chunks.units.a, **answer},
            learned=[*parts.learned, *chunks.learned],
            training=[*answering, Period(on="racing learning")],
            testing=answering,
            axes=AXES,
        )

    def read_layers(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        return {"activity": Labelled(("chunk",), raw["activity"])}

    def familiarity(self, image: Array, responses: Mapping[str, Array], weights: Weights) -> float:
        """The activity of the best chunk: its practice, times about its cosine with the picture."""
        return float(min(responses["activity"].max(), 1))

    def difference(self, images: Array, responses: Mapping[str, Array]) -> Array:
        """As far as a pair is familiar its chunks are compared, and otherwise its pixels."""
        activity = responses["activity"]
        familiar = activity.reshape(len(activity) // 2, -1).max(axis=1).clip(0, 1)
        of_pixels = relative_difference(self.projected(images).reshape(len(images), -1) * 1.0)
        return np.asarray(familiar * relative_difference(activity) + (1 - familiar) * of_pixels)

    def features(self, weights: Weights) -> list[Feature]:
        """The chunks that these `weights` hold, in the order in which they were made."""
        field, side = self.field, self.field + 2 * RIM
        has_part = weights["wanted_branches"][..., None] == weights["identity_parts"]
        strength = has_part * (2 * weights["w_branches"][..., None] - 1).clip(0)
        tiles = strength @ weights["w_templates"]
        canvas = np.zeros((len(tiles), self.channels, self.size + side, self.size + side))
        for place, (row, col) in enumerate(field * np.argwhere(np.ones((self.across,) * 2))):
            tile = tiles[:, place].reshape(-1, self.channels, side, side)
            canvas[..., row : row + side, col : col + side] += tile
        planes = canvas[..., RIM : RIM + self.size, RIM : RIM + self.size].clip(0, 1)
        pictures = planes[:, 0] if self.channels == 1 else np.moveaxis(planes, 1, 3)
        made, wins = weights["made_chunks"], weights["wins_chunks"]
        in_use = (chunk for chunk in made.argsort() if pictures[chunk].any())
        return [Feature(pictures[chunk], int(made[chunk]), int(wins[chunk])) for chunk in in_use]


def _link(group: Group, owner: Group, names: str, index: Array | int = 0) -> None:
    """Let each member of a group use, as its own, the variables of its `index` in another."""
    name, index = f"in_{owner.name}", np.broadcast_to(index, len(group))
    group.variables.add_array(name, len(group), values=index, dtype=np.int32, constant=True)
    for variable in names.split():
        group.variables.add_reference(variable, owner, index=name)


class _Layer:
    """Competing units with a copy at each shift. The copy with the best bid spikes, and its unit.

    `home` is the shift at which a unit is recruited, and `on_win` the code that a winner runs.
    """

    def __init__(self, name: str, size: int, shifts: int, home: int, model: str, on_win: str):
        self.steps: list[BrianObject] = []
        self.objects: list[BrianObject] = []
        own = UNIT + DISUSE + declared(model)
        self.units = units = self.cells(name, size, own, threshold=HAS_WON, reset=on_win)
        self.copies = copies = self.cells(
            f"{name}_copies",
            size * shifts,
            COPY,
            threshold=f"bid > 0 and beaten == 0 and {HAS_WON}",
            reset="",
            events={"bids": "bid > 0"},
        )
        units.alive, copies.is_home = 1, np.tile(np.arange(shifts) == home, size)
        _link(copies, units, f"net offer rivals wins {model}", np.arange(size).repeat(shifts))
        shifting = self.join(f"{name}_shifts", copies, copies, size, on_pre=BEAT, on_event="bids")
        pooling = self.join(f"{name}_pooling", copies, units, size, model=BEST)
        self.learned: list[VariableView] = [units.wins, units.idle]
        self.race = [
            copies.thresholder["bids"],
            shifting.pre,
            pooling.summed_updaters["net_post"],
            add_rivalry(units, 1).summed_updaters["rivals_post"],
            copies.thresholder["spike"],
            units.thresholder["spike"],
            units.resetter["spike"],
        ]

    def cells(self, name: str, size: int, model: str, **spiking: object) -> NeuronGroup:
        self.objects.append(NeuronGroup(size, model, name=name, **spiking))
        return self.objects[-1]

    def join(self, name: str, pre: Group, post: Group, blocks: int = 1, **code: str) -> Synapses:
        """Synapses from all to all within `blocks`. With none, they are not yet connected."""
        self.objects.append(Synapses(pre, post, name=name, **code))
        return connect_blocks(self.objects[-1], blocks) if blocks else self.objects[-1]

    def during(self, switches: str, *steps: BrianObject) -> None:
        """Let these steps run next, in those periods of a trial that have the `switches` on."""
        self.steps += [only_while(switches, step) for step in steps]


class _PartLayer(_Layer):
    """In each time step gaze rests on one field, which gets the identity of the part that wins."""

    def __init__(self, circuit: Chunks, fields: NeuronGroup) -> None:
        shifts, model = (2 * circuit.slack + 1) ** 2, "identity energy strict inexact"
        super().__init__("parts", circuit.parts, shifts, shifts // 2, model, PART_WINS)
        parts, copies = self.units, self.copies
        parts.identity = np.arange(len(parts)) + 1

        # The fovea holds the field under gaze, and the pixels round it. Each shift sees a window.
        side, view = circuit.field + 2 * RIM, circuit.field + 2 * (RIM + circuit.slack)
        pixels = np.arange(circuit.channels * view**2).reshape(1, -1, view, view)
        (windows,) = Retina(view, side, 1).inputs(np.moveaxis(pixels, 1, 3))
        is_core = np.tile(np.pad(np.ones((circuit.field,) * 2), RIM).ravel(), circuit.channels)
        self.retina = self.cells("retina", len(fields) * pixels.size, "x : 1")
        gaze = self.cells("gaze", 1, "place : integer" + declared("ink free"))
        fovea = self.cells("fovea", pixels.size, "x : 1\nat : integer", threshold="x > 0", reset="")
        fovea.variables.add_reference("pixel", self.retina, "x", index="at")
        metering = self.join("metering", fovea, gaze, 0, model="ink_post = x_pre**2 : 1 (summed)")
        metering.connect(i=windows[shifts // 2, is_core > 0], j=0)
        counting = self.join("counting", parts, gaze, model="free_post = offer_pre : 1 (summed)")
        naming = self.join("naming", parts, fields, on_pre=NAME)
        for group in (fovea, parts, copies, naming):
            _link(group, gaze, "place ink free")

        # The winning copy passes its window to the patch, from which its unit learns.
        patch = self.cells("patch", len(is_core), declared("passed is_core"))
        patch.is_core = is_core
        templates = self.join("templates", patch, parts, model="w : 1", on_post=LEARN_PART)
        seeing = self.join("seeing", fovea, copies, 0, on_pre=SEE_INK, on_post="passed += x_pre")
        shift, pixel, part = np.indices((*windows.shape, len(parts))).reshape(3, -1)
        seeing.connect(i=windows[shift, pixel], j=part * shifts + shift)
        _link(seeing, templates, "w", pixel * len(parts) + part)
        _link(seeing, patch, "passed is_core", pixel)

        self.learned += [templates.w, parts.identity, parts.energy, parts.strict]
        self.during("clearing", gaze.run_regularly("place = 0"), parts.run_regularly("inexact = 0"))
        self.during(
            "scanning",
            fovea.run_regularly("at = place * N + i"),
            fovea.run_regularly("x = pixel"),
            metering.summed_updaters["ink_post"],
            parts.run_regularly(OFFER_PART),
            counting.summed_updaters["free_post"],
            fovea.thresholder["spike"],
            seeing.pre,
            copies.run_regularly(FIT_PART + BID),
            *self.race,
            naming.pre,
            patch.run_regularly("passed = 0"),
            seeing.post,
            templates.post,
            gaze.run_regularly("place += 1"),
        )
        _link(parts, fields, "confused")
        self.doubting = only_while("learning", parts.run_regularly(DOUBT))


class _ChunkLayer(_Layer):
    """In each time step one chunk wins. In a lesson, one more step may recruit a chunk."""

    def __init__(self, circuit: Chunks, fields: NeuronGroup) -> None:
        across, size = circuit.across, circuit.chunks
        model = "a practice extent count leftover right support confused learns lessons made"
        super().__init__("chunks", size, len(fields), 0, model, CHUNK_WINS)
        chunks, copies = self.units, self.copies
        tally = self.join("tally", fields, fields, model=TALLY)
        branches = self.join("branches", fields, chunks, model=BRANCH + declared("w wanted seen"))

        # A copy meets each field with the branch that its shift brings there, around the edges.
        matching = self.join("matching", fields, copies, on_pre=SEE_PART, on_post=EXPLAIN)
        row, col, chunk, down, along = np.indices((across, across, size, across, across))
        place = (row - down) % across * across + (col - along) % across
        _link(matching, branches, "w wanted seen", (place * size + chunk).ravel())

        model = declared("out odds at_least teacher") + shared("taught")
        self.outputs = outputs = self.cells("outputs", circuit.outputs or 1, model)
        output = self.join("output", chunks, outputs, model=OUTPUT + "w : 1")
        softmax = self.join("softmax", outputs, outputs, model=SOFTMAX)

        self.learned += [branches.w, branches.wanted, chunks.lessons, chunks.made, output.w]
        self.during(
            "clearing",
            fields.run_regularly("identity = 0; explained = 0; unexplained = 0"),
            chunks.run_regularly("practice = wins / (wins + maturity)"),
            chunks.run_regularly("a = 0; offer = 0; fresh = 0"),
            branches.run_regularly("seen = 0"),
            branches.summed_updaters["extent_post"],
        )
        self.during("parsing", branches.summed_updaters["count_post"])
        self.during("parsing", fields.thresholder["spike"], matching.pre)
        self.during("answering", output.summed_updaters["out_post"])
        self.during(
            "learning",
            *softmax.summed_updaters.values(),
            output.summed_updaters["right_pre"],
            output.summed_updaters["support_pre"],
            *tally.summed_updaters.values(),
            fields.run_regularly(GATHER),
            branches.summed_updaters["leftover_post"],
            chunks.run_regularly(OFFER_CHUNK),
            branches.summed_updaters["confused_pre"],
        )
        self.during("racing", copies.run_regularly(FIT_CHUNK + BID), *self.race, matching.post)
        self.during("parsing", fields.run_regularly("unexplained *= int(explained == 0)"))
        self.during(
            "learning",
            chunks.run_regularly(PRACTISE),
            branches.run_regularly(LEARN_CHUNK),
            output.run_regularly(LEARN_OUTPUT),
        )
