"""A category learner that starts from pixels. It is ours, and in neither paper.

Its wholes count their showings, as in the context model (Medin and Schaffer, 1978). Its attention
follows ALCOVE (Kruschke, 1992), and its parts are a novelty filter (Kohonen and Oja, 1976).
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from brian2 import NeuronGroup, defaultclock
from pydantic import Field, model_validator

from perceptlab.circuits.arrays import Array, Labelled, Weights
from perceptlab.circuits.circuit import Classifier
from perceptlab.circuits.extensions.dimensions import dimensions_of
from perceptlab.circuits.extensions.matching import by_dimensions, by_places, joined, recruitable
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.parts import declared, in_order, only_while
from perceptlab.circuits.retina import Retina, blurred, in_channels, nearest_field
from perceptlab.circuits.v1 import V1
from perceptlab.circuits.wiring import Wiring

USUAL_DIMENSIONS, USUAL_WHOLES, MOST_WHOLES = 6, 512, 4096
HALF_FAMILIAR = 20  # showings
SHARPNESS = 4.6  # the power of each output in the expectation that the teacher corrects
CLOSENESS = 6.4  # how steeply a whole's share in a correction falls with its mismatch
LONGEST_SHIFT = 1.35  # of the logarithms of attention, in one trial
NARROWING = 0.3  # what one whole error takes from the logarithm of a whole's activity
RELEARNINGS = 4  # of the dimensions, each time that single pictures double their number
OF_VERSION_2 = {"attend": "places", "pooling": 0, "salience": 0, "normalised": False}

WHOLE = "distance unattended squares detail apart shown is_own misleads narrowed gain credit blame"
OUTPUT = """
    evidence : 1
    support = 1 + clip(evidence, 0, inf) : 1
"""
COMPETE = """
    support_in_all_post = support_pre : 1 (summed)
    evidence_in_all_post = evidence_pre : 1 (summed)
    expected_in_all_post = expected_pre : 1 (summed)
"""
ANSWER = f"""
    out = normalised * support / support_in_all + (1 - normalised) * evidence
    expected = (support / support_in_all)**{SHARPNESS}
"""
RECRUIT = f"""
    wanted = int(fits == 0)
    fresh = is_next * wanted
    is_own = fresh + known * int(apart == 0)
    shown += is_own
    credit = a * exp(-{CLOSENESS} * distance)
"""
# An error corrects the wholes that match closely. The step grows with the evidence, so that old
# habits can be undone, and shrinks in a crowd.
MISS = """
    miss = teacher - expected / expected_in_all
    step = rate * miss * (N + clip(evidence_in_all, 0, inf)) / clip(crowd, 1, inf)
    relative = miss / support
"""
VOTE = """
    w : 1
    label : 1
    evidence_post = w * a_pre : 1 (summed)
    crowd_post = a_pre * credit_pre : 1 (summed)
    misleads_pre = label * clip(-miss_post, 0, 1) : 1 (summed)
    blame_pre = w * relative_post * a_pre * gain_pre : 1 (summed)
"""
# A whole that misleads about another picture, which is not new, narrows its tuning.
NARROW = f"""
    narrowing = {NARROWING} * misleads * a * int(fits > 0 and apart > 0) / (detail + 1e-12)
    narrowed += clip(narrowing, 0, clip(narrowest - narrowed, 0, inf))
"""
LEARN = """
    w += step_post * credit_pre + imprint * is_own_pre * teacher_post
    label += is_own_pre * (teacher_post - label)
"""
SHARE = """
    length_post = shift_pre**2 : 1 (summed)
    total_post = attention_pre : 1 (summed)
"""
# A bounded step in the logarithm keeps attention smooth at any rate.
ATTEND = f"""
    attention += attention_decay * (even - attention)
    attention *= exp(shift / sqrt(1 + length / {LONGEST_SHIFT}**2))
"""


def _is_due(known: int, count: int) -> bool:
    """Whether `count` pictures are enough more than the `known` to find the dimensions anew."""
    if 16 * (count - known) >= known:
        return True
    return int(RELEARNINGS * math.log2(count)) > int(RELEARNINGS * math.log2(known))


def _with_new(known: Array, shown: Array, tolerance: float) -> Array:
    """The `known` rows, and each of those `shown` that is not within `tolerance` of an earlier."""
    from scipy.spatial import KDTree  # slow to import

    rows = np.vstack([known, shown])
    is_kept = np.ones(len(rows), bool)
    for earlier, later in sorted(KDTree(rows).query_pairs(tolerance)):
        if is_kept[earlier] and later >= len(known):
            is_kept[later] = False
    return np.asarray(rows[is_kept])


class Wholes(Classifier):
    """A category learner that remembers pictures as wholes, and learns what to attend to.

    A picture excites each whole the less, the more the two differ in what is attended, and each
    whole speaks for the categories that its picture was taught with.

    Parameters
    ----------
    attend
        "dimensions", such as form, size and colour, which it finds in its training pictures
        through a `V1` front end; or "places", the receptive fields of the retina.
    sensitivity
        How steeply a whole's activity falls with its mismatch.
    imprint
        What each showing adds to the weight from the picture's whole to its category.
    rate, attention_rate
        How fast errors change the weights of the wholes that match closely, and attention.
    attention_decay
        The share of the way that attention moves back to being even, in each lesson.
    separation
        A whole narrows until pictures of other categories excite it at most `exp(-separation)`.
    wholes
        The most pictures that it can remember. By default it follows the protocol, or is 512.
    units
        The most dimensions, by default 6; or the most parts in a field, by default all it needs.
    field
        The side in pixels of a place, by default about 8; or of a region of the front end, by
        default half the picture.
    tolerance
        A smaller difference between two pictures recruits nothing.
    pooling, salience
        For places: the blur over which ink is pooled, as a share of the picture's side, and how
        far a place counts in proportion to its ink, from 0 to below 1.
    normalised
        Whether the outputs are shares of the evidence, which sum to 1, or the evidence itself.
    gamma
        Under `choice="ratio"`, the power of each output.

    Examples
    --------
    >>> from perceptlab.protocols import Participant, Train
    >>> from perceptlab.stimuli import text
    >>> glyphs, labels = [text("马"), text("牛")], ["horse", "ox"]
    >>> learner = Participant(Wholes(size=16), categories=labels)
    >>> learner = learner.run(Train("learning", glyphs, categories=labels, cycles=2))
    >>> [trial.choice for trial in learner.probe(glyphs)]
    ['horse', 'ox']
    """

    levels = ("discrete",)
    builds_from_parameters = studies = answers_as_it_learns = True
    graded_choice = "ratio"
    forms: ClassVar[Mapping[str, tuple[str, ...]]] = {"attend": ("places", "dimensions")}
    free: ClassVar[Mapping[str, tuple[float, float]]] = {
        "sensitivity": (0.2, 50),
        "imprint": (0.01, 10),
        "rate": (0, 1),
        "attention_rate": (0, 30),
        "salience": (0, 0.99),
    }
    choices = (
        "The circuit of wholes and attention is ours. It follows the context model (Medin and "
        "Schaffer, 1978) and ALCOVE (Kruschke, 1992), but gets only pixels and feedback.",
    )

    attend: Literal["dimensions", "places"] = Field(default="dimensions", description="or places")
    field: int | None = Field(default=None, ge=1, description="side of a place, or of a region")
    units: int | None = Field(
        default=None, ge=1, description="most dimensions, or parts in a field"
    )
    wholes: int | None = Field(default=None, ge=1, description="most wholes; follows the protocol")
    tolerance: float = Field(default=0.001, ge=1e-6, description="mismatch that recruits nothing")
    sensitivity: float = Field(default=1.2, ge=0, description="a whole's fall with its mismatch")
    rate: float = Field(default=0.045, ge=0, description="learning rate of the outputs")
    imprint: float = Field(default=0.16, ge=0, description="what a showing adds to its category")
    attention_rate: float = Field(default=9.5, ge=0, description="learning rate of attention")
    attention_decay: float = Field(default=0.15, ge=0, le=1, description="its return to even")
    separation: float = Field(default=1.2, ge=0, description="least fall to another category")
    pooling: float = Field(default=0.08, ge=0, le=1, description="places: blur, as a share of size")
    salience: float = Field(default=0.99, ge=0, lt=1, description="places: how far ink counts")
    normalised: bool = Field(default=True, description="whether the outputs sum to 1")
    gamma: float = Field(default=3.9, ge=0, description="ratio: the power of each output")

    @model_validator(mode="after")
    def _fields_fit(self) -> Self:
        self.retina.check()
        return self

    @classmethod
    def as_stored(cls, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        return settings if "attend" in settings else {**settings, **OF_VERSION_2}

    def ignored(self) -> Mapping[str, str]:
        of_places = () if self.attend == "places" else ("pooling", "salience")
        reason = "attend is dimensions. Set attend=places too"
        return {**super().ignored(), **dict.fromkeys(of_places, reason)}

    @property
    def retina(self) -> Retina:
        """The geometry of the places."""
        field = self.field or nearest_field(self.size)
        return Retina(self.size, field, field)

    @property
    def field_inputs(self) -> int:
        """The number of inputs that one place has."""
        return self.retina.field**2 * self.channels

    @property
    def fits_its_eye(self) -> bool:
        """Whether `fit` fits blur and centring unless it is told otherwise."""
        return self.attend == "places"

    @property
    def front_end(self) -> V1:
        """The cells in whose activity the dimensions are found."""
        return V1(regions=self.retina.side) if self.field else V1()

    @property
    def synapse_count(self) -> int:
        wholes = self.wholes or USUAL_WHOLES
        if self.attend == "dimensions":
            return self.front_end.count * wholes
        parts = self.retina.fields * (self.units or self.field_inputs)
        return 2 * parts * (self.field_inputs + wholes)

    def sized_for(self, pictures: int, lessons: int) -> Self:
        needed = pictures + lessons * self.is_noisy  # with noise, no two showings are alike
        sizes = {"wholes": min(16 * math.ceil(max(needed, 1) / 16), MOST_WHOLES)}
        if self.attend == "places":  # a spare unit sees the ink that no part explains
            sizes["units"] = min(needed + 1, self.field_inputs)
        return self.changed({name: n for name, n in sizes.items() if getattr(self, name) is None})

    def shortage(self, weights: Weights) -> str | None:
        for name in ("units", "wholes"):
            if np.any(weights.get(f"missed_{name}", 0)):
                return f"ran out of {name} for new pictures. Set {name} higher"
        return None

    def encode(self, images: Array) -> Array:
        if self.attend == "dimensions":
            return self.front_end.respond(images)
        sharp = in_channels(images, self.channels).astype(float)
        pooled = blurred(sharp, self.pooling * self.size)
        inputs = self.retina.inputs(pooled).reshape(len(images), -1)
        flat = sharp.reshape(len(images), -1)
        # Pooling keeps the length, and the gain falls with the ink: a drawing's length is about 1.
        shrinking = np.linalg.norm(inputs, axis=1) / np.linalg.norm(flat, axis=1).clip(1e-300)
        return np.asarray(inputs / (shrinking * np.sqrt(1 + flat.sum(axis=1)) + 1e-300)[:, None])

    def _require_room(self, pictures: int) -> None:
        """A size that nobody chose must not limit what is learned."""
        if self.wholes is None and pictures > USUAL_WHOLES:
            raise CircuitError(f"There is room for {USUAL_WHOLES} pictures. Set wholes higher.")

    def studied(self, weights: Weights, images: Array) -> Weights:
        """Give each new picture a whole, and find the dimensions of all the wholes anew."""
        known, room = int(weights["known_wholes"].sum()), len(weights["known_wholes"])
        if self.attend == "places":  # its wholes are recruited as the pictures come
            self._require_room(known + 1 if self.shortage(weights) else len(images))
            return weights
        if known + len(images) <= room and not _is_due(known, known + len(images)):
            return weights
        shown = sorted(self.encode(self.projected(images)), key=np.ndarray.tobytes)
        pictures = _with_new(weights["w_memory"][:known], np.array(shown), self.tolerance)
        self._require_room(len(pictures))
        count = min(len(pictures), room)
        if not _is_due(known, count):
            return weights
        memory = np.pad(pictures[:count], [(0, room - count), (0, 0)])
        feedforward, offsets = dimensions_of(memory[:count], len(weights["offset_dimensions"]))
        is_known, is_used = np.arange(room) < count, feedforward.any(axis=1)
        stored = np.tanh(memory @ feedforward.T + offsets) * is_known[:, None]
        even = is_used / max(is_used.sum(), 1)
        # A new dimension inherits the attention of those that split the old wholes as it does.
        alike = (stored[:known].T @ weights["stored_branches"][:known] / max(known, 1)) ** 2
        attention = alike @ weights["attention_dimensions"] + (1 - alike.sum(axis=1)).clip(0) * even
        return weights | {
            "w_memory": memory,
            "known_wholes": is_known.astype(float),
            "is_next_wholes": (np.arange(room) == count).astype(float),
            "w_feedforward": feedforward,
            "offset_dimensions": offsets,
            "stored_branches": stored,
            "even_dimensions": even,
            "attention_dimensions": attention / (attention.sum() or 1),
        }

    def read_layers(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        axis = "fields" if self.attend == "places" else "dimensions"
        own = {
            name: Labelled((axis,), raw[name]) for name in ("attention", "position") if name in raw
        }
        return super().read_layers(raw) | own | {"echo": Labelled((), raw["echo"][:, 0])}

    def familiarity(self, image: Array, responses: Mapping[str, Array], weights: Weights) -> float:
        """It grows with the wholes' summed activity, in which each showing counts."""
        return float(responses["echo"] / (responses["echo"] + HALF_FAMILIAR))

    def difference(self, images: Array, responses: Mapping[str, Array]) -> Array:
        """It grows with the attended mismatch, and with any detail that no dimension carries."""
        inputs, attention = self.encode(self.projected(images)), responses["attention"][::2]
        squares = (inputs[::2] - inputs[1::2]) ** 2
        if self.attend == "places":
            count = self.retina.fields
            detail, mismatch = 0, np.sqrt(count * squares.reshape(len(squares), count, -1).sum(2))
        else:
            detail = np.sqrt(squares.mean(axis=1))
            mismatch = np.abs(responses["position"][::2] - responses["position"][1::2])
        return np.asarray(1 - np.exp(-(attention * mismatch).sum(axis=1) - detail))

    def build(self) -> Wiring:
        defaultclock.dt = self.dynamics.cluster_timing().step
        wholes, line = recruitable("wholes", 1, self.wholes or USUAL_WHOLES, f"fits {WHOLE}")
        if self.attend == "dimensions":
            matching = by_dimensions(wholes, self.front_end.count, self.units or USUAL_DIMENSIONS)
        else:
            parts = self.units or self.field_inputs
            matching = by_places(wholes, self.retina.fields, self.field_inputs, parts)
        attended, branches = matching.attended, matching.branches
        novelty = NeuronGroup(1, declared("fits echo"), name="novelty")
        sums = "support_in_all evidence_in_all expected_in_all crowd"
        model = OUTPUT + declared(f"out teacher expected miss step relative {sums}")
        outputs = NeuronGroup(self.outputs or 1, model, name="outputs")

        familiar = joined(
            wholes,
            novelty,
            "familiar",
            """fits_post = known_pre * int(apart_pre == 0) : 1 (summed)
            echo_post = alive_pre * shown_pre * exp(-4 * sensitivity * detail_pre) : 1 (summed)""",
        )
        vetoing = joined(novelty, wholes, "vetoing", "fits_post = fits_pre : 1 (summed)")
        output = joined(wholes, outputs, "output", VOTE)
        competing = joined(outputs, outputs, "competing", COMPETE)
        sharing = joined(attended, attended, "sharing", SHARE)

        answering = [
            *matching.steps,
            familiar.summed_updaters["echo_post"],
            output.summed_updaters["evidence_post"],
            competing.summed_updaters["support_in_all_post"],
            outputs.run_regularly(ANSWER),
        ]
        remembering = [
            familiar.summed_updaters["fits_post"],
            vetoing.summed_updaters["fits_post"],
            wholes.run_regularly(RECRUIT),
        ]
        correcting = [
            output.summed_updaters["crowd_post"],
            competing.summed_updaters["evidence_in_all_post"],
            competing.summed_updaters["expected_in_all_post"],
            outputs.run_regularly(MISS),
            output.summed_updaters["blame_pre"],
            output.summed_updaters["misleads_pre"],
            wholes.run_regularly(f"narrowest = {matching.narrowest}\n{NARROW}"),
            output.run_regularly(LEARN),
            branches.summed_updaters["pull_pre"],
            attended.run_regularly("shift = -attention_rate * gate * pull"),
            sharing.summed_updaters["length_post"],
            attended.run_regularly(ATTEND),
            sharing.summed_updaters["total_post"],
            attended.run_regularly("attention /= total + int(total == 0)"),
        ]
        in_order(*answering, *remembering, *correcting)
        for step in remembering:
            only_while("learning", step)
        for step in correcting:
            only_while("taught", step)

        responses = {"echo": novelty.echo, "attention": attended.attended, **matching.responses}
        own = wholes, line, novelty, outputs, familiar, vetoing, output, competing, sharing
        return Wiring(
            [*matching.objects, attended, branches, *own],
            stimulus=matching.stimulus,
            teacher=outputs.teacher if self.outputs else None,
            responses=responses | ({"out": outputs.out} if self.outputs else {}),
            learned=[
                *matching.learned,
                *(branches.stored, attended.attention, output.w, output.label),
                *(wholes.known, wholes.is_next, wholes.missed, wholes.shown, wholes.narrowed),
            ],
            axes={**matching.axes, "output": ("output", "whole")},
        )
