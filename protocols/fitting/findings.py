"""A fit in words: what was found, and how."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version

from perceptlab.protocols.design.command import Command
from perceptlab.protocols.fitting.comparison import Fitted
from perceptlab.protocols.fitting.group import PRIOR_PEOPLE, PRIOR_VARIANCE
from perceptlab.protocols.fitting.inference import Design
from perceptlab.protocols.fitting.problem import Problem
from perceptlab.protocols.fitting.tables import PEOPLE
from perceptlab.protocols.report.circuit_words import Variant, circuit_sentences
from perceptlab.protocols.report.findings import MOST_NAMED, Finding, Findings, Lead, Rank
from perceptlab.protocols.report.methods import Methods, methods_from, software
from perceptlab.protocols.report.words import counted, listed
from perceptlab.protocols.results.origins import origins_of
from perceptlab.protocols.results.tables import Row
from perceptlab.protocols.results.writing import PACKAGES

Tables = Mapping[str, Sequence[Row]]
RIVALS = {
    "guessing": "guessing",
    "prototype": "a prototype model",
    "exemplar": "an exemplar model (Nosofsky, 1986)",
    "alcove": "ALCOVE (Kruschke, 1992)",
}


def _responses(problem: Problem) -> str:
    people = problem.study.people
    count = counted(sum(len(person.answered) for person in people), "response")
    return f"{count} of {headcount(len(people))}"


def headcount(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def named(models: Iterable[str]) -> str:
    return listed("the circuit" if name == "circuit" else f"the {name} model" for name in models)


def _verdict(problem: Problem, tables: Tables) -> Iterator[Finding]:
    rows = tables["comparison"]
    if not problem.rivals:
        loss = tables["fit"][0]["nll"]
        yield Finding(f"The circuit's nll is {loss:.4f} per response.", Rank.VERDICT)
        return
    is_held_out = problem.design.folds > 1
    leading = [row["model"] for row in rows if row["verdict"] != "worse"]
    worse = [row["model"] for row in rows if row["verdict"] == "worse"]
    if leading[1:]:
        text = f"No winner: {named(leading)} cannot be told apart."
        does = "predict" if worse[1:] else "predicts"
        text += f" {named(worse).capitalize()} {does} clearly worse." * bool(worse)
    else:
        does = "predicts held-out people best" if is_held_out else "has the most evidence"
        text = f"{named(leading).capitalize()} {does}, of {len(rows)} models."
        text += f" The next is {named(worse[:1])}."
    yield Finding(text, Rank.VERDICT)


def _unsettled(fits: Sequence[Fitted]) -> Iterator[str]:
    searched = [f.model.name for f in fits if not all(found.is_settled for found in f.optima)]
    sampled = [fitted.model.name for fitted in fits if not fitted.inferred.is_settled]
    if searched:
        yield (
            f"The search did not settle for {named(searched)}, so nll and BIC may be too high. "
            "More --starts may lower them. The verdict does not rest on them."
        )
    if sampled:
        yield (
            f"The sampling did not settle for {named(sampled)}, so intervals and the comparison "
            "are rough. See if they hold with another --seed."
        )


def _differences(rows: Sequence[Row]) -> Iterator[Finding]:
    """Of people's accuracy and of the circuit's values, between conditions."""
    clear = [
        f"{row['parameter']}, {row['condition']} minus {row['minus']}: {row['estimate']:.3g} "
        f"[{row['ci_low']:.3g} to {row['ci_high']:.3g}]"
        for row in rows
        if row["ci_low"] * row["ci_high"] > 0
    ]
    text = f"Of {len(rows)} differences between conditions, in accuracy and the circuit's values, "
    if clear:
        text += f"these have intervals without 0: {listed(clear, most=MOST_NAMED)}."
    yield Finding(text if clear else text + "none has an interval without 0.", Rank.VERDICT)


def _doubt(row: Row) -> str:
    whose = row.get("subject") or row.get("condition")
    name = f"{row['parameter']} of {whose}" if whose else row["parameter"]
    return f"{name} ({row['warning']})"


def findings_of_fit(
    problem: Problem, fits: Sequence[Fitted], tables: Tables, run: str | None
) -> Findings:
    """`run` is the command that simulates the fitted circuit."""
    found, circuit = list(_verdict(problem, tables)), fits[0]
    if "differences" in tables:
        found += _differences(
            [r for r in tables["differences"] if r["model"] in (PEOPLE, "circuit")]
        )
    values = [f"{name} = {value}" for name, value in circuit.model.form.items()]
    if not problem.options.per_person:
        values += [f"{name} = {value:.3g}" for name, value in circuit.values(0).items()]
    if values:
        whom = "the group's typical member" if problem.design.is_group else "best"
        found.append(Finding(f"The circuit fits {whom} with {listed(values)}.", Rank.RESULT))
    own = [row for row in tables["parameters"] if row["model"] == "circuit"]
    doubts = [_doubt(row) for row in own if row["warning"]]
    if doubts:
        found.append(Finding(f"In doubt: {listed(doubts, most=MOST_NAMED)}.", Rank.SHORTFALL))
    if run:
        found.append(Finding("To simulate the fitted circuit:", Rank.RESULT, run))
    found += [Finding(note, Rank.NOTE) for note in problem.notes]
    warnings = ["The responses are not people's. The circuit simulated them."] * bool(problem.truth)
    setting = f"{_responses(problem)}. {contestants(problem)}"
    return Findings([*warnings, *_unsettled(fits)], setting, [Lead("", found, None)])


def contestants(problem: Problem) -> str:
    inputs = ", ".join(problem.options.features) or "the pixels"
    return f"The circuit is {problem.forms[0].circuit.kind()}, and its rivals get {inputs}."


def _procedure(design: Design, by: str | None) -> Iterator[str]:
    if design.is_group:
        means = f"a mean for each {by}" if by else "the group's mean"
        yield (
            "Each person had values of their own. The probit of a value's place in its range was "
            f"normal about {means}, whose prior was standard normal, with a variance whose prior "
            f"was scaled inverse chi-square ({PRIOR_PEOPLE}, {PRIOR_VARIANCE}). Where the data "
            "allowed that people did not differ, that account was mixed in, by its predictive "
            "likelihood. Estimates are posterior medians"
            + ("." if by else ", or the best single set of values where that account led.")
        )
    else:
        yield "Each person was fitted alone, by maximum likelihood. Priors were flat over ranges."
    yield "Intervals hold 95% of the posterior, which was found by adaptive importance sampling."
    if design.folds > 1:
        yield (
            "Models were compared by the marginal likelihood of people who were held out, in "
            f"{design.folds} folds that were stratified by accuracy."
        )
    else:
        yield "Models were compared by their marginal likelihood."


def methods_of_fit(problem: Problem, circuit: Fitted, command: Command) -> Methods:
    whose = "simulated responses in place of the " * bool(problem.truth)
    shared = "one set of values for all" if problem.design.is_group else "each person's best values"
    opening = (
        f"We fitted {whose}{_responses(problem)}. BIC is that of {shared}, from a search with "
        f"{counted(problem.options.starts, 'start')}."
    )
    chosen_first = sorted(problem.forms, key=lambda form: form is not circuit.model)
    return methods_of(replace(problem, forms=chosen_first), problem.design, opening, command)


def methods_of(problem: Problem, design: Design, opening: str, command: Command) -> Methods:
    """After the `opening`, the models and how they were fitted."""
    options, model = problem.options, problem.forms[0]
    free = {name: f"fitted from {r.low:g} to {r.high:g}" for name, r in model.ranges.items()}
    for name in model.form:
        free[name] = "the better of " + listed(form.form[name] for form in problem.forms)
    values = model.circuit.flattened() | free
    circuit = Variant(model.circuit.kind(), options.reading, values, origins_of(model.circuit))
    sentences = [
        opening,
        f"We used {software([{name: version(name) for name in PACKAGES}])}, with seed "
        f"{options.seed}. Each model went through each person's own trials in order.",
        *circuit_sentences([circuit], given=[*problem.settings, *free]),
        *_procedure(design, options.by),
    ]
    if model.samples > 1:
        sentences.append(f"The circuit's probabilities were means of {model.samples} runs.")
    if problem.rivals:
        inputs = f"the features {listed(options.features)}" if options.features else "the pixels"
        rivals = listed(RIVALS[rival.name] for rival in problem.rivals)
        sentences.append(f"The circuit was compared with {rivals}, given {inputs}.")
    return methods_from([" ".join(sentences)], [command])
