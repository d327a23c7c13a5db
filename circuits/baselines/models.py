"""The prototype model, the exemplar model and ALCOVE."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, PositiveFloat

from perceptlab.circuits.arrays import Array, Weights
from perceptlab.circuits.baselines.baseline import Baseline, Raw, Values
from perceptlab.circuits.choice import ChoiceRule
from perceptlab.circuits.parameters import CircuitError, unknown
from perceptlab.circuits.retina import Retina, nearest_field
from perceptlab.circuits.wiring import Wiring

MOST_MISMATCHES = 2**24  # that are worked out at once


class Weighted(Baseline):
    """A baseline whose features have fixed weights, in a Minkowski distance.

    Parameters
    ----------
    metric
        The exponent of the distance over features: 1 is city-block, and 2 is Euclidean.
    weight
        The weight of a feature by its name, where it is not 1. All are divided by their sum.
    """

    graded_choice = "ratio"

    metric: float = Field(default=1, ge=1, description="over features: 1 city-block, 2 Euclidean")
    weight: dict[str, PositiveFloat] = Field(default={}, description="by feature: its weight")
    choice: ChoiceRule = Field(default="ratio", description="or softmax, or most-active")
    gamma: float = Field(default=3.8, ge=0, description="ratio: the power of each output")
    baseline: float = Field(default=0, ge=0, description="ratio: added to each output")

    def ignored(self) -> Mapping[str, str]:
        return {**super().ignored(), **({} if self.features else {"metric": "it gets pixels"})}

    def similarity(self, table: Array, values: Values) -> Array:
        """As (item, slot), from a `table` of mismatches, under other `values`."""
        for name in self.weight.keys() - self.features.keys():
            raise CircuitError(unknown("feature of a weight,", name, self.features))
        given = [values.get(f"weight.{name}", self.weight.get(name, 1)) for name in self.features]
        weights = np.array(given or [1] * table.shape[1], float)[:, None]
        own = {"power": 1, **vars(self), **values}
        total = (weights / weights.sum() * table.astype(float) ** own["metric"]).sum(axis=1)
        distance = total ** (1 / own["metric"])
        return np.asarray(np.exp(-((own["sensitivity"] * distance) ** own["power"])))

    def difference(self, images: Array, responses: Mapping[str, Array]) -> Array:
        return 1 - self.similarity(self.mismatches_of_pairs(images)[..., None], {})[:, 0]

    def familiarity(self, image: Array, responses: Mapping[str, Array], weights: Weights) -> float:
        """The mean similarity to what is stored."""
        summed = np.sum(responses["out" if self.outputs else "similarity"])
        strengths = weights.get("w_output", weights["known_slots"] > 0)
        return float(summed / (strengths.sum() or 1))


class Prototype(Weighted):
    """Answers by the similarity to the mean of all that each category has been taught so far.

    Examples
    --------
    >>> Prototype(sensitivity=3).choice
    'ratio'
    """

    builds_from_parameters = True
    free: ClassVar[Mapping[str, tuple[float, float]]] = {"sensitivity": (0.1, 300)}
    learns = ("w_memory", "known_slots")
    choices = ("The prototype model is a baseline, and runs outside Brian2.",)

    @property
    def slots(self) -> int:
        return self.outputs or 1

    def trials(
        self, weights: Weights, codes: Array, order: Array, lessons: Array, points: Sequence[Values]
    ) -> tuple[Raw, Weights]:
        sums, counts = weights["w_memory"].copy(), weights["known_slots"].copy()
        table = np.full((len(order), codes.shape[1], lessons.shape[1]), np.inf, np.float32)
        shown = codes[order]
        for category, teaches in enumerate(lessons.T > 0):
            added = np.concatenate([sums[category].reshape(1, *codes.shape[1:]), shown[teaches]])
            totals, before = added.cumsum(axis=0), teaches.cumsum() - teaches
            seen = counts[category] + before
            apart = shown - totals[before] / np.maximum(seen, 1)[:, None, None]
            table[seen > 0, :, category] = np.linalg.norm(apart, axis=2)[seen > 0]
            sums[category], counts[category] = totals[-1].ravel(), counts[category] + teaches.sum()
        is_known = np.isfinite(table[:, 0])
        out = [np.where(is_known, self.similarity(table, values), 0) for values in points]
        return {"out": np.array(out)}, weights | {"w_memory": sums, "known_slots": counts}


class Storing(Baseline):
    """A baseline that stores each different stimulus that it is taught.

    Parameters
    ----------
    exemplars
        How many it can store. A protocol makes room for all that it teaches.
    """

    exemplars: int = Field(default=512, ge=1, description="most stimuli; follows the protocol")

    @property
    def slots(self) -> int:
        return self.exemplars

    @property
    def synapse_count(self) -> int:
        return self.exemplars * (sum(self.features.values()) or self.size**2 * self.channels)

    def sized_for(self, pictures: int, lessons: int) -> Self:
        needed = max(lessons if self.is_noisy else pictures, 1)
        return self.changed({"exemplars": needed}) if self.is_open("exemplars") else self

    def storing(self, weights: Weights, codes: Array, taught: Array) -> tuple[Weights, Array]:
        """The `weights` with `codes[taught]` in their memory, and the slot of each of those."""
        memory, count = weights["w_memory"], int(np.count_nonzero(weights["known_slots"]))
        slots, items = np.zeros(len(codes), np.intp), list(dict.fromkeys(taught.tolist()))
        places: dict[bytes, int] = {}
        if count and items:  # only those with the same peak can be the same
            peaks = codes[items].max(axis=(1, 2))
            for slot in np.flatnonzero(np.isin(memory[:count].max(axis=1), peaks)).tolist():
                places[memory[slot].astype(np.float32).tobytes()] = slot
        others = count - len(places)
        for item in items:
            slots[item] = places.setdefault(codes[item].tobytes(), others + len(places))
        needed = others + len(places)
        if needed > len(memory):
            raise CircuitError(
                f"The {self.kind()} model has room for {len(memory)} stimuli, and is taught more. "
                "Give `exemplars` a greater value."
            )
        if needed > count:
            memory, known = memory.copy(order="F"), np.arange(len(memory)) < needed
            memory[slots[items]] = codes[items].reshape(len(items), -1)
            weights = weights | {"w_memory": memory, "known_slots": known.astype(float)}
        return weights, slots

    @staticmethod
    def stretches(
        weights: Weights, codes: Array, order: Array
    ) -> Iterator[tuple[slice, Array | slice, Array, Array]]:
        """Cut the trials `codes[order]`, so that their mismatches with the `weights` fit in memory.

        Each stretch has its trials, its items, the row of each trial among those, and the table.
        """
        from perceptlab.circuits.baselines import loops

        count = int(np.count_nonzero(weights["known_slots"]))
        stored = np.ascontiguousarray(weights["w_memory"][:count].T, np.float32)
        stored = stored.reshape(*codes.shape[1:], count)
        most = max(MOST_MISMATCHES // (codes.shape[1] * count + 1), 1)
        if len(codes) <= most:
            yield slice(None), slice(None), order, loops.mismatches(codes, stored)
            return
        for start in range(0, len(order), most):
            items, rows = np.unique(order[start : start + most], return_inverse=True)
            yield slice(start, start + most), items, rows, loops.mismatches(codes[items], stored)


class Exemplar(Weighted, Storing):
    """The generalised context model (Nosofsky, 1986): summed similarity to every earlier lesson.

    Parameters
    ----------
    power
        Similarity is `exp(-(sensitivity * distance) ** power)`: 1 is exponential, and 2 Gaussian.
    forgetting
        The share of its strength that every memory loses with each later lesson.

    Examples
    --------
    >>> gaussian = Exemplar(power=2, metric=2, forgetting=0.01)
    """

    builds_from_parameters = True
    free: ClassVar[Mapping[str, tuple[float, float]]] = {
        "sensitivity": (0.1, 300),
        "power": (1, 2),
        "forgetting": (0, 0.5),
    }
    learns = ("w_memory", "known_slots", "w_output")
    choices = ("The exemplar model (Nosofsky, 1986) is a baseline, and runs outside Brian2.",)

    power: float = Field(default=1, gt=0, description="of similarity: 1 exponential, 2 Gaussian")
    forgetting: float = Field(default=0, ge=0, le=1, description="strength lost with each lesson")
    baseline: float = Field(default=4.2, ge=0, description="ratio: added to each output")

    def trials(
        self, weights: Weights, codes: Array, order: Array, lessons: Array, points: Sequence[Values]
    ) -> tuple[Raw, Weights]:
        from perceptlab.circuits.baselines import loops

        weights, slots = self.storing(weights, codes, order[lessons.any(axis=1)])
        strengths = weights["w_output"][None].repeat(len(points), axis=0)
        out = np.empty((len(points), *lessons.shape))
        for trials, items, rows, table in self.stretches(weights, codes, order):
            for point, values in enumerate(points):
                alike = self.similarity(table, values)
                forgetting = float(values.get("forgetting", self.forgetting))
                out[point, trials] = loops.remember(
                    alike, rows, slots[items], lessons[trials], strengths[point], forgetting
                )
        return {"out": out}, weights | {"w_output": strengths[-1]}


class Alcove(Storing):
    """ALCOVE (Kruschke, 1992): a node for each exemplar, with learned attention and output weights.

    A phase places the nodes for its stimuli before its first trial. Where stimuli come one by one,
    each gets its node when it is first taught. On pixels, a dimension is a field of about 8 by 8.

    Parameters
    ----------
    rate
        The learning rate of the output weights.
    attention_rate
        The learning rate of attention. Kruschke's is this, divided by the number of dimensions.

    Examples
    --------
    >>> without_attention = Alcove(attention_rate=0)
    """

    builds_from_parameters = True
    free: ClassVar[Mapping[str, tuple[float, float]]] = {
        "sensitivity": (0.1, 300),
        "rate": (1e-4, 1),
        "attention_rate": (0, 10),
    }
    studies = True
    learns = ("w_memory", "known_slots", "w_output", "attention_dimensions")
    choices = ("ALCOVE (Kruschke, 1992) is a baseline, and runs outside Brian2.",)

    sensitivity: float = Field(default=4.4, ge=0, description="similarity's fall with distance")
    rate: float = Field(default=0.114, ge=0, description="learning rate of the outputs")
    attention_rate: float = Field(default=0.96, ge=0, description="learning rate of attention")
    choice: ChoiceRule = Field(default="softmax", description="or ratio, or most-active")
    temperature: float = Field(default=0.67, gt=0, description="softmax: more is more random")

    def build(self) -> Wiring:
        if not self.outputs:
            raise CircuitError("ALCOVE learns from feedback alone, and so needs categories.")
        return super().build()

    def cut_into_dimensions(self, images: Array) -> Array:
        field = nearest_field(self.size)
        return Retina(self.size, field, field).inputs(images)

    def studied(self, weights: Weights, images: Array) -> Weights:
        if self.is_noisy:  # no picture is seen twice
            return weights
        codes = self.codes_of(images, np.random.default_rng)
        return self.storing(weights, codes, np.arange(len(codes)))[0]

    def trials(
        self, weights: Weights, codes: Array, order: Array, lessons: Array, points: Sequence[Values]
    ) -> tuple[Raw, Weights]:
        from perceptlab.circuits.baselines import loops

        weights, _ = self.storing(weights, codes, order[lessons.any(axis=1)])
        names = "w_output", "attention_dimensions"
        output, attention = (weights[name][None].repeat(len(points), axis=0) for name in names)
        out = np.empty((len(points), *lessons.shape))
        attended = np.empty((len(points), len(order), codes.shape[1]))
        for trials, _, rows, table in self.stretches(weights, codes, order):
            for point, values in enumerate(points):
                rates = (float(values.get(name, getattr(self, name))) for name in Alcove.free)
                out[point, trials], attended[point, trials] = loops.alcove(
                    table, rows, lessons[trials], output[point], attention[point], *rates
                )
        learned = dict(zip(names, (output[-1], attention[-1]), strict=True))
        return {"out": out, "attention": attended}, weights | learned

    def difference(self, images: Array, responses: Mapping[str, Array]) -> Array:
        distance = (responses["attention"][::2] * self.mismatches_of_pairs(images)).sum(axis=1)
        return np.asarray(1 - np.exp(-self.sensitivity * distance))
