"""What is to be fitted: the people and the models. All input is checked here, before any work."""

from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from perceptlab.circuits import Classifier
from perceptlab.circuits.catalogue import configured, in_place_of
from perceptlab.circuits.neighbours import importable, neighbours_of
from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.limits import check_size
from perceptlab.protocols.design.plan import with_fallback
from perceptlab.protocols.fitting.circuit_model import CircuitModel, choice_for, free_ranges
from perceptlab.protocols.fitting.comparison import answering
from perceptlab.protocols.fitting.frames import read_table
from perceptlab.protocols.fitting.model import Model, Predictor, Values
from perceptlab.protocols.fitting.options import USUAL_FOLDS, FitOptions
from perceptlab.protocols.fitting.people import Study, study_of
from perceptlab.protocols.fitting.rivals import RIVAL_MODELS
from perceptlab.protocols.paradigms.trial_table import sized_for, table_protocol


@dataclass(frozen=True)
class Problem:
    study: Study
    circuit: CircuitModel
    rivals: list[Model]
    options: FitOptions
    settings: dict[str, Any]  # that `run` needs beside the fitted values
    truth: Values
    notes: list[str]


def _circuit(options: FitOptions) -> tuple[Classifier, dict[str, Any], list[str]]:
    """As `run` would choose it for a table, but with a choice rule that gives a likelihood."""
    named = options.free | options.truth | options.settings
    protocol, notes = with_fallback(table_protocol(Path()), options, named)
    usual = protocol.circuit
    circuit = in_place_of(usual, options.circuit) if options.circuit else usual
    if not isinstance(circuit, Classifier):
        raise ProtocolError(f"The {circuit.kind()} circuit chooses no category, so it has no fit.")
    settings = {"choice": choice_for(circuit, named)} | options.settings
    for name in {"outputs", "dynamics"} & settings.keys():
        raise ProtocolError(f"{name} cannot be set. It follows from the table, or from --dynamics.")
    circuit = circuit.changed({"dynamics": options.dynamics or circuit.dynamics})
    made = configured(circuit, settings, options.reading)
    assert isinstance(made, Classifier)
    for name in made.ignored().keys() & settings.keys():
        raise ProtocolError(f"{name} has no effect while {made.ignored()[name]}.")
    return made, settings, notes


def _folds(options: FitOptions, people: int) -> int:
    if options.per_person and (options.folds or 1) > 1:
        raise ProtocolError("A fit for each person has no others to hold out. Leave out --folds.")
    if (options.folds or 1) > people:
        raise ProtocolError(f"{options.folds} folds need as many people, and there are {people}.")
    return 1 if options.per_person else options.folds or min(USUAL_FOLDS, people)


def problem_of(source: pd.DataFrame | Path, options: FitOptions) -> Problem:
    for name in options.rivals:
        if name not in RIVAL_MODELS:
            raise ProtocolError(unknown("rival", name, RIVAL_MODELS))
    circuit, settings, notes = _circuit(options)
    with importable(*neighbours_of(circuit)):
        return _problem(source, options, circuit, settings, notes)


def _problem(
    source: pd.DataFrame | Path,
    options: FitOptions,
    circuit: Classifier,
    settings: dict[str, Any],
    notes: list[str],
) -> Problem:
    table = read_table(source, circuit.shape, options)
    study = study_of(table, options.features, needs_responses=not options.truth)
    options = options.changed({"folds": _folds(options, len(study.people))})
    if circuit.choice != "most-active":
        circuit = circuit.changed({"bias": dict.fromkeys(study.categories, 1.0) | circuit.bias})
    circuit = circuit.labelled(study.categories)
    ranges = free_ranges(circuit, options.free, options.settings)
    for name in options.truth.keys() - ranges.keys():
        raise ProtocolError(f"{name} is not free, so it cannot be recovered. Use --set or --free.")

    sized, warnings = sized_for(circuit, table)
    if any(person.images.ndim > 3 for person in study.people):
        sized = sized.changed({"channels": 3})
    assert isinstance(sized, Classifier)
    check_size(sized := sized.fitted(sized.shape, len(study.categories)))
    model, truth = CircuitModel(sized, ranges, options.seed), {}
    if model.varies(study.people[0]):
        model.samples = options.samples
        notes.append(f"The circuit's probabilities are means of {model.samples} runs per person.")
    if options.truth:
        truth, other = model.first_guess | options.truth, copy(model)
        other.seed, other.samples = options.seed + 1, 1
        shares = [each[0] for each in Predictor(other, study.people)([truth])]
        study = replace(study, people=answering(study.people, shares, options.seed))
        notes.append("The responses are not people's. The circuit simulated them.")
    names = dict.fromkeys(options.rivals)
    rivals: list[Model] = [
        RIVAL_MODELS[n](circuit.size, options.features, study.categories) for n in names
    ]
    notes += [*table.notes, *warnings]
    return Problem(study, model, rivals, options, settings, truth, notes)
