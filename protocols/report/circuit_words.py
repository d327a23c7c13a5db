"""A circuit in prose, keeping apart what its paper says, what we chose and what was changed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from perceptlab.circuits import Circuit, Rule
from perceptlab.circuits.catalogue import CIRCUIT, by_name
from perceptlab.circuits.parameters import Parameters
from perceptlab.protocols.report.references import PAPER_OF
from perceptlab.protocols.report.words import bracketed, distinct, grouped, listed, value_text
from perceptlab.protocols.results.origins import Origins

CIRCUITS = {
    "perceptual": "the perceptual learning model of Gerganov et al.",
    "attractor": "the concept-forming attractor of Chen et al. (2008)",
    "wholes": "perceptlab's circuit of wholes and attention, which is in neither of the papers "
    "that it replicates and follows Medin and Schaffer (1978) and ALCOVE (Kruschke, 1992)",
}
DYNAMICS = {
    "rate": "continuous-time firing rates with inhibitory interneurons",
    "spiking": "leaky integrate-and-fire cells with a Poisson retina and inhibitory interneurons",
    "cortical": "conductance-based spiking cells with sparse, delayed wiring",
    "adex": "the adaptive exponential cells of Brette and Gerstner (2005)",
    "izhikevich": "the cells of Izhikevich (2003)",
    "hodgkin-huxley": "Hodgkin-Huxley cells after Traub and Miles (1991)",
}
PAPERS_VALUES = {"attractor": {"theta": 30}}  # where the circuit's default is another
SIZES = "size", "field", "units", "rows", "cols", "outputs", "channels"


class Variant(NamedTuple):
    """A circuit under one reading and one set of values."""

    kind: str  # as its class is called, which says nothing of what it is
    reading: str
    parameters: Mapping[str, object]
    origins: Origins

    @property
    def built_in(self) -> str:
        """The built-in circuit that it is, or nothing."""
        return self.origins.get(CIRCUIT) or ""

    @property
    def name(self) -> str:
        if not self.built_in:
            return f"a circuit of our own ({self.kind})"
        extension = f"the {self.built_in} circuit, an extension of perceptlab's own"
        return CIRCUITS.get(self.built_in, extension)

    def has_usual(self, rule: str) -> bool:
        return self.origins.get(rule, "") == _defaults(self.built_in).get(rule)


@cache
def _usual(built_in: str) -> Parameters | None:
    return by_name(Parameters)[built_in]() if built_in else None


@cache
def _defaults(built_in: str) -> Mapping[str, object]:
    usual = _usual(built_in)
    return usual.flattened() | PAPERS_VALUES.get(built_in, {}) if usual else {}


def _value(variants: Sequence[Variant], name: str) -> str:
    values = distinct(value_text(v.parameters[name]) for v in variants if name in v.parameters)
    return listed(values, "or") if len(values) <= 4 else "varied"


def _pairs(variants: Sequence[Variant], names: Sequence[str], prefix: str = "") -> str:
    return ", ".join(f"{name.removeprefix(prefix)} = {_value(variants, name)}" for name in names)


def _by_part(variants: Sequence[Variant], part: str) -> dict[tuple[object, str], list[Variant]]:
    """Grouped by the name of their rule or dynamics, and by the built-in one that it is."""
    return grouped(variants, lambda v: (v.parameters[part], v.origins.get(part) or ""))


def _sizes(variants: Sequence[Variant]) -> Iterator[str]:
    if rows := _value(variants, "rows"):
        theta = _value(variants, "theta").replace("none", "auto")
        threshold = f", and its threshold theta was {theta}" if theta else ""
        yield f"It took pictures of {rows} by {_value(variants, 'cols')} pixels{threshold}."
        return
    phrases = {  # each with the value that means that there is none
        "size": ("a square retina of side {}", ""),
        "field": ("receptive fields of side {}", "none"),
        "units": ("{} units per field", "none"),
        "outputs": ("{} outputs", "0"),
        "eta": ("horizontal input of strength eta = {}", ""),
    }
    parts = [
        phrase.format(_value(variants, name))
        for name, (phrase, absent) in phrases.items()
        if _value(variants, name) not in ("", absent)
    ]
    if parts:
        yield f"It had {listed(parts)}."


def _dynamics(variants: Sequence[Variant]) -> Iterator[str]:
    circuit = variants[0].built_in
    for (kind, built_in), own in _by_part(variants, "dynamics").items():
        if built_in != "discrete":
            changed = distinct(
                name
                for variant in own
                for name, value in variant.parameters.items()
                if name.startswith("dynamics.")
                and _defaults(built_in).get(name.removeprefix("dynamics."), value) != value
            )
            what = DYNAMICS.get(built_in, f"dynamics of our own ({kind})")
            added = ", which the paper does not have" if circuit in PAPER_OF else ""
            yield f"It ran with {what}{bracketed(_pairs(own, changed, 'dynamics.'))}{added}."
        elif circuit:  # a user's circuit may have dynamics of its own, whatever the parameter says
            yield f"It ran in discrete steps{', as in the paper' if circuit in PAPER_OF else ''}."


def _rules(variants: Sequence[Variant], rules: Sequence[str]) -> Iterator[str]:
    has_paper, parts = variants[0].built_in in PAPER_OF, []
    for rule in rules:
        if rule == "output" and _value(variants, "outputs") == "0":
            continue
        for (kind, built_in), own in _by_part(variants, rule).items():
            whose = f"the {built_in} rule" if built_in else f"a rule of our own, {kind}"
            names = [name for name in own[0].parameters if name.startswith(f"{rule}.")]
            if has_paper and own[0].has_usual(rule):
                whose = "the paper's rule"
                names = [name for name in names if not name.endswith((".low", ".high", ".gated"))]
            elif has_paper:
                whose += ", in place of the paper's"
            names = [name for name in names if _value(own, name) not in ("none", "false")]
            values = bracketed(_pairs(own, names, f"{rule}."))
            parts.append(f"the {rule} weights by {whose}{values}")
    if parts:
        yield f"Learning changed {listed(parts)}."


def _bounds(variants: Sequence[Variant], name: str) -> str:
    low, high = (_value(variants, f"{name}.{end}") for end in ("low", "high"))
    if "none" not in (low, high):
        return f"{name} weights from {low} to {high}"
    limit = f"of at least {low}" if low != "none" else f"of at most {high}"
    return f"unbounded {name} weights" if low == high else f"{name} weights {limit}"


def _readings(variants: Sequence[Variant]) -> Iterator[str]:
    yield "The paper leaves the initial weights, the winner of a blank field and the bounds open."
    projections = ["horizontal"] if _value(variants, "outputs") == "0" else ["horizontal", "output"]
    for reading, own in grouped(variants, lambda variant: variant.reading).items():
        blank = {"true": "a winner", "false": "no winner"}.get(_value(own, "blank_wins"))
        parts = [
            f"initial weights from {_value(own, 'initial_low')} to {_value(own, 'initial_high')}",
            f"{blank or 'either a winner or none'} in a blank field",
            *(_bounds(own, name) for name in projections),
        ]
        used = listed(parts)
        if gated := [name for name in projections if "true" in _value(own, f"{name}.gated")]:
            used += (
                f"; departing from the printed rule, {listed(gated)} weights decayed only while "
                "one of their units was active"
            )
        yield f"Under perceptlab's {reading} reading we used {used}."
    if any(variant.reading != "literal" for variant in variants):
        yield "perceptlab's choices were selected because they reproduce the paper's results."


def _changed(variant: Variant, rules: Sequence[str], given: Sequence[str]) -> Iterator[str]:
    """The parameters that depart from the usual, and that no other sentence tells of."""
    usual = _usual(variant.built_in)
    if isinstance(usual, Circuit):
        expected = {**_defaults(variant.built_in), **usual.readings.get(variant.reading, {})}
        given = [n for n, value in variant.parameters.items() if expected.get(n, value) != value]
    told = {"dynamics", *(rule for rule in rules if not variant.has_usual(rule))}
    for name in variant.parameters:
        if name in given and name not in (*SIZES, *rules) and name.split(".")[0] not in told:
            yield name


def circuit_sentences(
    variants: Sequence[Variant], rules: Sequence[str] = (), given: Sequence[str] = ()
) -> Iterator[str]:
    """Of one kind of circuit. `rules` and `given` name its rules and what was set, if unknown."""
    built_in = variants[0].built_in
    rules = [name for name, part in _usual(built_in) or () if isinstance(part, Rule)] or rules
    yield f"The circuit was {variants[0].name}".removesuffix(".") + "."
    yield from _sizes(variants)
    yield from _dynamics(variants)
    yield from _rules(variants, rules)
    if built_in == "perceptual":
        yield from _readings(variants)
    if built_in == "attractor" and any(variant.has_usual("recurrent") for variant in variants):
        yield (
            "The operators of that rule are perceptlab's reading of a damaged copy of the paper, "
            "chosen because it gives the paper's results."
        )
    if changed := distinct(name for v in variants for name in _changed(v, rules, given)):
        source = "the paper's values or perceptlab's" if built_in in PAPER_OF else "the"
        pairs = _pairs(variants, changed).replace("theta = none", "theta = auto")
        yield f"We departed from {source} defaults in {pairs}."
