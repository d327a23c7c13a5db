"""What is to be fitted: the people and the models. All input is checked here, before any work."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from perceptlab.circuits import Classifier
from perceptlab.circuits.catalogue import configured, in_place_of
from perceptlab.circuits.neighbours import importable, neighbours_of
from perceptlab.circuits.parameters import unknown
from perceptlab.circuits.running.sharing import unchanging
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.inputs import with_input
from perceptlab.protocols.design.limits import check_size
from perceptlab.protocols.design.plan import with_fallback
from perceptlab.protocols.design.settings import require_effect
from perceptlab.protocols.fitting.circuit_model import CircuitModel, choice_for, free_ranges
from perceptlab.protocols.fitting.comparison import answering
from perceptlab.protocols.fitting.frames import read_table
from perceptlab.protocols.fitting.inference import Design
from perceptlab.protocols.fitting.model import Model, Values
from perceptlab.protocols.fitting.options import RIVALS, USUAL_FOLDS, FitOptions
from perceptlab.protocols.fitting.pairs import PairModel, in_two_trials
from perceptlab.protocols.fitting.people import Study, study_of
from perceptlab.protocols.fitting.rivals import BASELINES, Guessing, Rival
from perceptlab.protocols.fitting.sampling import BUILDS
from perceptlab.protocols.paradigms.trial_table import sized_for, table_protocol
from perceptlab.protocols.report.words import listed
from perceptlab.stimuli import TrialTable

MOST_SIDE = 512  # pixels


@dataclass(frozen=True)
class Problem:
    study: Study
    forms: list[CircuitModel]  # of the circuit, the one that was asked for first
    rivals: Sequence[Model]
    options: FitOptions
    settings: dict[str, Any]  # that `run` needs beside the fitted values
    notes: list[str]
    truth: Values = field(default_factory=dict)  # if the circuit simulated the responses

    @property
    def models(self) -> list[Model]:
        return [*self.forms, *self.rivals]

    @property
    def design(self) -> Design:
        options = self.options
        return Design(self.study, options.folds or 1, options.per_person, options.seed)


def _circuit(options: FitOptions) -> tuple[Classifier, dict[str, Any], list[str]]:
    """As `run` would choose it for a table, but with a choice rule that gives a likelihood."""
    named = options.free | options.truth | options.settings
    usual, notes = with_fallback(table_protocol(Path()), options, named)
    circuit = in_place_of(usual, options.circuit) if options.circuit else usual
    if not isinstance(circuit, Classifier):
        raise ProtocolError(f"The {circuit.kind()} circuit chooses no category, so it has no fit.")
    settings = {"choice": choice_for(circuit, named)} | options.settings
    for name in {"outputs", "dynamics"} & settings.keys():
        raise ProtocolError(f"{name} cannot be set. It follows from the table, or from --dynamics.")
    circuit = circuit.changed({"dynamics": options.dynamics or circuit.dynamics})
    made = configured(circuit, settings, options.reading)
    assert isinstance(made, Classifier)
    require_effect(made, settings)
    if max(made.shape) > MOST_SIDE:
        raise ProtocolError(
            f"A fit sees each picture thousands of times, so its retina has at most {MOST_SIDE} "
            f"pixels a side, and not {max(made.shape):,}. Set a smaller size."
        )
    check_size(made)
    return made, settings, notes


def _folds(options: FitOptions, people: int) -> int:
    if options.per_person and (options.folds or 1) > 1:
        raise ProtocolError("A fit for each person has no others to hold out. Leave out --folds.")
    if (options.folds or 1) > people:
        raise ProtocolError(f"{options.folds} folds need as many people, and there are {people}.")
    return 1 if options.per_person else options.folds or min(USUAL_FOLDS, people)


def problem_of(source: pd.DataFrame | str | Path, options: FitOptions) -> Problem:
    for name in options.rivals:
        if name not in RIVALS:
            raise ProtocolError(unknown("rival", name, RIVALS))
    if options.by and options.per_person:
        raise ProtocolError("--by compares groups, and --per-person forms none. Choose one.")
    circuit, settings, notes = _circuit(options)
    with importable(*neighbours_of(circuit)), unchanging(options):
        return _problem(source, options, circuit, settings, notes)


def _problem(
    source: pd.DataFrame | str | Path,
    options: FitOptions,
    circuit: Classifier,
    settings: dict[str, Any],
    notes: list[str],
) -> Problem:
    table = in_two_trials(read_table(source, circuit.shape, options), options)
    study = study_of(table, options.features, options.by, options.needs_responses)
    options = options.changed({"folds": _folds(options, len(study.people))})
    if circuit.choice != "most-active":
        circuit = circuit.changed({"bias": dict.fromkeys(study.outputs, 1.0) | circuit.bias})
    notes += table.notes
    forms = [
        _form(circuit.labelled(study.outputs), form, table, study, options, notes)
        for form in _forms(circuit, options)
    ]
    rivals = [
        _rival(name, circuit, table, study, options) for name in dict.fromkeys(options.rivals)
    ]
    return Problem(study, forms, rivals, options, settings, list(dict.fromkeys(notes)))


def _rival(
    name: str, circuit: Classifier, table: TrialTable, study: Study, options: FitOptions
) -> Model:
    if name not in BASELINES:
        return Guessing(study.categories)
    if not study.has_pairs:
        return Rival(BASELINES[name], circuit.size, options.features, study.categories)
    baseline = BASELINES[name](size=circuit.size, bias=dict.fromkeys(study.outputs, 1.0))
    usual = FitOptions(seed=options.seed, samples=options.samples)
    model = _form(baseline.labelled(study.outputs), {}, table, study, usual, [])
    model.name = name
    return model


def _forms(circuit: Classifier, options: FitOptions) -> list[dict[str, str]]:
    """The circuit's `forms` that nobody has decided, its own first, that use all free values."""
    choices = {
        name: dict.fromkeys([getattr(circuit, name), *values])
        for name, values in circuit.forms.items()
        if circuit.is_open(name)
    }
    forms = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    return [f for f in forms if not circuit.changed(f).ignored().keys() & options.free] or forms


def _form(
    circuit: Classifier,
    form: dict[str, str],
    table: TrialTable,
    study: Study,
    options: FitOptions,
    notes: list[str],
) -> CircuitModel:
    stimuli = dict.fromkeys(row.stimulus for row in table.rows)
    sized, warnings = sized_for(with_input(circuit.changed(form), stimuli, notes), table)
    if any(person.images.ndim > 3 for person in study.people):
        sized = sized.changed({"channels": 3})
    assert isinstance(sized, Classifier)
    sized = sized.fitted(sized.shape, len(study.outputs))
    check_size(sized)
    ranges = free_ranges(sized, options)
    if study.has_pairs:
        model: CircuitModel = PairModel(sized, ranges, study, options)
    else:
        model = CircuitModel(sized, ranges, options.seed, study.people[0])
    model.form = form
    notes += warnings
    if model.varies:
        model.samples = options.samples
        notes.append(f"The circuit's probabilities are means of {model.samples} runs per person.")
    if model.rebuilding:
        notes.append(
            f"The circuit is built anew for each value of {listed(model.rebuilding)}, which is "
            f"slow, so intervals rest on {BUILDS} values of each. To avoid that, let its equations "
            "take them from namespace=self.constants."
        )
    return model


def truth_of(model: Model, given: Values) -> Values:
    """The values that a model simulates with: those `given`, and else its own."""
    for name, value in given.items():
        span = model.ranges.get(name)
        if not span:
            raise ProtocolError(
                f"{name} is not free, so it cannot be recovered. Use --set or --free."
            )
        if not span.low <= value <= span.high:
            raise ProtocolError(
                f"{name}={value:g} lies outside the range in which it is sought, {span.low:g} to "
                f"{span.high:g}."
            )
    return model.first_guess | given


def with_known_truth(problem: Problem) -> Problem:
    """The same, with responses that the circuit simulates in place of people's."""
    options, people, model = problem.options, problem.study.people, copy(problem.forms[0])
    model.seed, model.samples = options.seed + 1, 1
    truth = truth_of(model, options.truth)
    people = answering(model, people, [truth] * len(people), options.seed)
    return replace(problem, study=replace(problem.study, people=people), truth=truth)
