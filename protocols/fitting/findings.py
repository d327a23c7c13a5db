"""A fit in words: what was found, and how."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

import numpy as np

from perceptlab.protocols.design.command import Command
from perceptlab.protocols.fitting.comparison import Fitted
from perceptlab.protocols.fitting.problem import Problem
from perceptlab.protocols.report.circuit_words import Variant, circuit_sentences
from perceptlab.protocols.report.findings import MOST_NAMED, Finding, Findings, Lead, Rank
from perceptlab.protocols.report.methods import Methods, methods_from, software
from perceptlab.protocols.report.words import counted, listed
from perceptlab.protocols.results.origins import origins_of
from perceptlab.protocols.results.statistics import estimate
from perceptlab.protocols.results.tables import Row
from perceptlab.protocols.results.writing import PACKAGES

RIVALS = {
    "guessing": "guessing",
    "prototype": "a prototype model",
    "exemplar": "an exemplar model (Nosofsky, 1986)",
    "alcove": "ALCOVE (Kruschke, 1992)",
}


def _responses(problem: Problem) -> str:
    people = problem.study.people
    count = counted(sum(len(each.answered) for each in people), "response")
    return f"{count} of {'one person' if len(people) == 1 else f'{len(people):,} people'}"


def _ranking(fits: Sequence[Fitted], rows: Sequence[Row]) -> Iterator[Finding]:
    circuit, *rivals = fits
    is_held_out = bool(np.isfinite(circuit.held_out).all())
    column = "held_out_nll" if is_held_out else "bic"
    ranked = [row["model"] for row in sorted(rows, key=lambda row: row[column])]
    if not rivals:
        yield Finding(f"The circuit's nll is {rows[0]['nll']:.4f} per response.", Rank.VERDICT)
        return
    counts = np.array([len(person.answered) for person in circuit.people])
    gaps = {e.model.name: estimate((e.held_out - circuit.held_out) / counts) for e in rivals}
    close = [name for name, gap in gaps.items() if is_held_out and not gap.low * gap.high > 0]
    best = "The circuit" if ranked[0] == "circuit" else f"The {ranked[0]} model"
    text = f"{best} {'predicts held-out people best' if is_held_out else 'has the best BIC'}"
    place = f"; the circuit is number {ranked.index('circuit') + 1}" * (ranked[0] != "circuit")
    doubt = (
        f" Over people, the circuit does not differ clearly from {listed(close, 'or')}."
        if close
        else ""
    )
    yield Finding(f"{text}, of {len(ranked)} models{place}.{doubt}", Rank.VERDICT)
    for name, gap in gaps.items() if is_held_out else ():
        yield Finding(f"Held-out nll of {name} minus the circuit's: {gap}", Rank.DETAIL)


def findings_of_fit(
    problem: Problem, fits: Sequence[Fitted], tables: Mapping[str, Sequence[Row]], run: str | None
) -> Findings:
    """`run` is the command that simulates the fitted circuit."""
    found = list(_ranking(fits, tables["fit"]))
    own = [row for row in tables["parameters"] if row["model"] == "circuit"]
    if own and not problem.options.per_person:
        values = listed(f"{row['parameter']} = {row['estimate']:.3g}" for row in own)
        found.append(Finding(f"The circuit fits best with {values}.", Rank.RESULT))
    if doubts := [f"{row['parameter']} ({row['warning']})" for row in own if row["warning"]]:
        found.append(Finding(f"In doubt: {listed(doubts, most=MOST_NAMED)}.", Rank.SHORTFALL))
    if run:
        found.append(Finding("To simulate the fitted circuit:", Rank.RESULT, run))
    found += [Finding(note, Rank.NOTE) for note in problem.notes]
    setting = (
        f"{_responses(problem)}. The circuit is {problem.circuit.circuit.kind()}, and its rivals "
        f"get {', '.join(problem.options.features) or 'the pixels'}."
    )
    warnings = ["The responses are not people's. The circuit simulated them."] * bool(problem.truth)
    return Findings(warnings, setting, [Lead("", found, None)])


def methods_of_fit(problem: Problem, command: Command) -> Methods:
    options, model = problem.options, problem.circuit
    free = {name: f"fitted from {r.low:g} to {r.high:g}" for name, r in model.ranges.items()}
    values = model.circuit.flattened() | free
    circuit = Variant(model.circuit.kind(), options.reading, values, origins_of(model.circuit))
    whose = "simulated responses in place of the " * bool(problem.truth)
    sentences = [
        f"We fitted {whose}{_responses(problem)} by maximum likelihood, "
        f"{'for each person apart' if options.per_person else 'with one set of values for all'}, "
        f"using {software([{name: version(name) for name in PACKAGES}])}.",
        "Each model went through each person's own trials in order.",
        *circuit_sentences([circuit], given=[*problem.settings, *free]),
        f"The search had {counted(options.starts, 'start')} (seed {options.seed}), and intervals "
        "are Wald's, at 95%.",
    ]
    if model.samples > 1:
        sentences.append(f"The circuit's probabilities were means of {model.samples} runs.")
    if problem.rivals:
        inputs = f"the features {listed(options.features)}" if options.features else "the pixels"
        rivals = listed(RIVALS[each.name] for each in problem.rivals)
        sentences.append(f"It was compared with {rivals}, given {inputs}.")
    if (options.folds or 1) > 1:
        sentences.append(f"People were held out in {options.folds} folds, stratified by accuracy.")
    return methods_from([" ".join(sentences)], [command])
