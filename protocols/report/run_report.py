"""Turns one run's result files into its tables, figures and page."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from itertools import chain

import numpy as np

from perceptlab.protocols.design.command import Command
from perceptlab.protocols.design.protocol import Illustration
from perceptlab.protocols.figures.gallery import BUILT_IN
from perceptlab.protocols.figures.general import estimates
from perceptlab.protocols.report.circuit_words import Variant
from perceptlab.protocols.report.drawing import draw
from perceptlab.protocols.report.page import write_page
from perceptlab.protocols.report.recall import recall_of
from perceptlab.protocols.report.slider import sliders_of
from perceptlab.protocols.report.summary import Picture, Summary
from perceptlab.protocols.results import human, tables
from perceptlab.protocols.results.accuracy import accuracy_by_block, unlearned
from perceptlab.protocols.results.folder import MEASURE_TABLES, PARTICIPANTS, REPORTS, RunFolder
from perceptlab.protocols.results.origins import recorded_origins
from perceptlab.protocols.results.reading import Results
from perceptlab.protocols.results.tables import Row


def write_report(
    folder: RunFolder,
    figures: Mapping[str, Illustration] | None,
    infer: Callable[[Results], Command | None] = lambda _: None,
) -> Summary:
    """Figures missing from `figures` are built-in ones, or reused as saved. None draws nothing.

    `infer` serves files that record no command.
    """
    with closing(Results(folder.path)) as results:
        folder.recognise(results.headers.values())
        measured = tables.measured(results)
        people, compared = tables.participant_rows(results), human.matches(results)
        names = [*REPORTS, *MEASURE_TABLES] if measured else [*REPORTS]
        if people:
            names.append(PARTICIPANTS)
        folder.ledger.require_free(folder.path / name for name in names)
        folder.withdraw_report()
        recorded = next(iter(results.descriptions.values())).get("command")
        summary = Summary(
            header=next(iter(results.headers.values())),
            conditions={name: _condition(results, name) for name in results},
            claims=tables.claim_rows(results),
            measures={name: estimates(groups) for name, groups in measured.items()},
            comparisons=tables.comparison_rows(results, measured),
            faults=list(_faults(results)),
            caps=list(_caps(results)),
            pictures=[] if figures is None else _pictures(folder, results, figures),
            unlearned=list(unlearned(results)),
            blocks={} if compared else accuracy_by_block(results),
            against_people=list(human.against_people(results)),
            sliders=[] if figures is None else list(sliders_of(results)),
            recall=recall_of(results),
            command=Command(**recorded) if recorded else infer(results),
        )
        human.write_human(folder.ledger, compared)
        tables.write_trials(folder.ledger, results)
        if people:
            columns = list(dict.fromkeys(name for row in people for name in row))
            tables.write_rows(folder.ledger, PARTICIPANTS, columns, people)
        if measured:
            tables.write_measures(folder.ledger, measured, summary.comparisons)
    write_page(folder.ledger, summary.about["title"], [summary])
    tables.write_rows(folder.ledger, "claims.csv", tables.CLAIM_COLUMNS, summary.claims)
    return summary


def _condition(results: Results, name: str) -> Row:
    """Its description, with what the rest of its file adds."""
    header, about, data = results.headers[name], results.descriptions[name], results[name]
    parameters = results.parameters(name)
    learning = np.split(data["learning"].values, data["trials_done"].values[1:-1])
    phases = zip(about["phases"], learning, strict=True)
    return {
        **about,
        "phases": [phase | {"learns": trials.any()} for phase, trials in phases],
        "parameters": parameters,
        "circuit": Variant(
            header["circuit"], header["reading"], parameters, recorded_origins(header)
        ),
        "versions": json.loads(header["versions"]),
        "participants": header["participants"],
        "kept": data.sizes["kept"],
    }


def _faults(results: Results) -> Iterator[str]:
    for condition, data in results.items():
        if faults := Counter(filter(None, data["fault"].values)):
            yield (
                f"{condition}: {faults.total()} of {data.sizes['participant']} participants were "
                f"not scored (most often {faults.most_common(1)[0][0]})."
            )


def _caps(results: Results) -> Iterator[str]:
    for condition, data in results.items():
        for phase, count in Counter(chain(*tables.capped_phases(results, condition))).items():
            yield (
                f"{condition}: {count} of {data.sizes['participant']} participants reached the "
                f"cap on the trials of {phase}."
            )


def _pictures(
    folder: RunFolder, results: Results, figures: Mapping[str, Illustration]
) -> list[Picture]:
    pictures = []
    for listed in next(iter(results.descriptions.values()))["figures"]:
        name, caption = listed["name"], listed["caption"]
        files, problem = folder.figure_files(name), None
        known = figures.get(name) or (BUILT_IN.get(name) if listed["built_in"] else None)
        if known:
            problem = draw(known.draw, results, files, folder.ledger, known.on_sheet)
        elif not folder.ledger.entry(files[0]):
            problem = "Only the protocol's script can redraw it."
        if problem or folder.ledger.entry(files[0]):
            pictures.append(Picture(name, caption, files[0], problem))
    folder.keep_figures(picture.name for picture in pictures)
    return pictures
