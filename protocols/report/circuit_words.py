"""A circuit in prose, keeping apart what its paper says, what we chose and what was changed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from perceptlab.circuits import Circuit, Dynamics, Rule
from perceptlab.circuits.catalogue import by_name
from perceptlab.protocols.report.references import PAPER_OF
from perceptlab.protocols.report.words import distinct, listed, value_text

CIRCUITS = {
    "perceptual": "the perceptual learning model of Gerganov et al.",
    "attractor": "the concept-forming attractor of Chen et al. (2008)",
    "wholes": "perceptlab's circuit of parts and wholes, which is in neither of the papers that it "
    "replicates and follows ALCOVE (Kruschke, 1992) and SUSTAIN (Love, Medin and Gureckis, 2004)",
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


class Model(NamedTuple):
    kind: str
    reading: str
    parameters: Mapping[str, Any]


@cache
def _defaults(kind: str) -> tuple[dict[str, Any], list[str]]:
    """A built-in circuit's values, and the names of its rules."""
    if not (known := by_name(Circuit).get(kind)):  # type: ignore[type-abstract]
        return {}, []
    rules = [name for name, part in known() if isinstance(part, Rule)]
    return known().flattened() | PAPERS_VALUES.get(kind, {}), rules


def _value(models: Sequence[Model], name: str) -> str:
    values = distinct(value_text(m.parameters[name]) for m in models if name in m.parameters)
    return listed(values, "or") if len(values) <= 4 else "varied"


def _pairs(models: Sequence[Model], names: Sequence[str], prefix: str = "") -> str:
    return ", ".join(f"{name.removeprefix(prefix)} = {_value(models, name)}" for name in names)


def name_of(kind: str) -> str:
    if _defaults(kind)[0]:
        return CIRCUITS.get(kind, f"the {kind} circuit, an extension of perceptlab's own")
    return f"a circuit of our own ({kind})"


def _sizes(models: Sequence[Model]) -> str:
    own = {name: _value(models, name) for name in SIZES}
    if own["rows"]:
        theta = _value(models, "theta").replace("none", "auto")
        threshold = f", and its threshold theta was {theta}" * bool(theta)
        return f"It took pictures of {own['rows']} by {own['cols']} pixels{threshold}."
    parts = [f"a square retina of side {own['size']}"] * bool(own["size"])
    parts += [f"receptive fields of side {own['field']}"] * (own["field"] not in ("", "none"))
    parts += [f"{own['units']} units per field"] * bool(own["units"])
    parts += [f"{own['outputs']} outputs"] * (own["outputs"] not in ("", "0"))
    parts += [f"horizontal input of strength eta = {eta}" for eta in [_value(models, "eta")] if eta]
    return f"It had {listed(parts)}." if parts else ""


def _dynamics(models: Sequence[Model]) -> Iterator[str]:
    paper = models[0].kind in PAPER_OF
    for kind in distinct(each.parameters["dynamics"] for each in models):
        if kind == "discrete":
            known = bool(_defaults(models[0].kind)[0])
            yield from [f"It ran in discrete steps{', as in the paper' * paper}."] * known
            continue
        built_in = by_name(Dynamics).get(kind)  # type: ignore[type-abstract]
        usual = built_in().flattened() if built_in else {}
        own = [each for each in models if each.parameters["dynamics"] == kind]
        names = distinct(
            name
            for each in own
            for name, value in each.parameters.items()
            if name.startswith("dynamics.") and usual.get(name[len("dynamics.") :], value) != value
        )
        what = DYNAMICS.get(kind, f"dynamics of our own ({kind})")
        added = ", which the paper does not have" * paper
        changed = f" ({_pairs(own, names, 'dynamics.')})" * bool(names)
        yield f"It ran with {what}{changed}{added}."


def _rules(models: Sequence[Model], rules: Sequence[str]) -> Iterator[str]:
    usual, paper = _defaults(models[0].kind)[0], models[0].kind in PAPER_OF
    parts = []
    for name in rules:
        if name == "output" and _value(models, "outputs") == "0":
            continue
        for kind in distinct(each.parameters[name] for each in models):
            own = [each for each in models if each.parameters[name] == kind]
            is_papers = paper and kind == usual.get(name)
            left = ("low", "high", "gated") if is_papers else ()
            names = [
                each
                for each in own[0].parameters
                if each.startswith(f"{name}.") and each.rpartition(".")[2] not in left
                if _value(own, each) not in ("none", "false")
            ]
            whose = "the paper's rule" if is_papers else f"the {kind} rule"
            whose += ", in place of the paper's" * (paper and not is_papers)
            values = f" ({_pairs(own, names, f'{name}.')})" * bool(names)
            parts.append(f"the {name} weights by {whose}{values}")
    if parts:
        yield f"Learning changed {listed(parts)}."


def _bounds(models: Sequence[Model], name: str) -> str:
    low, high = (_value(models, f"{name}.{end}") for end in ("low", "high"))
    if "none" not in (low, high):
        return f"{name} weights from {low} to {high}"
    limit = f"of at least {low}" if low != "none" else f"of at most {high}"
    return f"unbounded {name} weights" if low == high else f"{name} weights {limit}"


def _readings(models: Sequence[Model]) -> Iterator[str]:
    yield "The paper leaves the initial weights, the winner of a blank field and the bounds open."
    projections = ["horizontal", "output"][: 1 + (_value(models, "outputs") != "0")]
    for reading in distinct(each.reading for each in models):
        own = [each for each in models if each.reading == reading]
        blank = {"true": "a winner", "false": "no winner"}.get(_value(own, "blank_wins"))
        parts = [
            f"initial weights from {_value(own, 'initial_low')} to {_value(own, 'initial_high')}",
            f"{blank or 'either a winner or none'} in a blank field",
            *(_bounds(own, name) for name in projections),
        ]
        gated = [name for name in projections if "true" in _value(own, f"{name}.gated")]
        departure = (
            f"; departing from the printed rule, {listed(gated)} weights decayed only while one of "
            "their units was active"
        )
        used = listed(parts) + departure * bool(gated)
        yield f"Under perceptlab's {reading} reading we used {used}."
    if any(each.reading != "literal" for each in models):
        yield "perceptlab's choices were selected because they reproduce the paper's results."


def _changes(models: Sequence[Model], rules: Sequence[str], given: Sequence[str]) -> Iterator[str]:
    kind = models[0].kind
    usual, said = _defaults(kind)[0], {*SIZES, "dynamics", *rules}
    readings = by_name(Circuit)[kind].readings if usual else {}  # type: ignore[type-abstract]
    names: list[str] = []
    for each in models:
        expected = usual | dict(readings.get(each.reading, {}))
        for name, value in each.parameters.items():
            part = name.split(".")[0]
            is_other_rule = part in rules and each.parameters[part] != usual.get(part)
            if name not in said and part != "dynamics" and not is_other_rule:
                differs = expected.get(name, value) != value if usual else name in given
                names += [name] * (differs and name not in names)
    if names:
        source = (
            "the paper's values or perceptlab's defaults" if kind in PAPER_OF else "the defaults"
        )
        pairs = _pairs(models, names).replace("theta = none", "theta = auto")
        yield f"We departed from {source} in {pairs}."


def circuit_sentences(
    models: Sequence[Model], rules: Sequence[str] = (), given: Sequence[str] = ()
) -> Iterator[str]:
    """Of one kind of circuit. `rules` and `given` name its rules and what was set, if unknown."""
    kind = models[0].kind
    rules = _defaults(kind)[1] or rules
    yield f"The circuit was {name_of(kind)}".removesuffix(".") + "."
    yield from filter(None, [_sizes(models)])
    yield from _dynamics(models)
    yield from _rules(models, rules)
    if kind == "perceptual":
        yield from _readings(models)
    if kind == "attractor" and "chen" in _value(models, "recurrent"):
        yield (
            "The operators of that rule are perceptlab's reading of a damaged copy of the paper, "
            "chosen because it gives the paper's results."
        )
    yield from _changes(models, rules, given)
