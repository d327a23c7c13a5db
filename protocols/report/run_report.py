"""Turns one run's result files into its tables, figures and page."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from perceptlab.protocols.design.command import Command
from perceptlab.protocols.design.protocol import Illustration
from perceptlab.protocols.figures.gallery import BUILT_IN
from perceptlab.protocols.report.drawing import Picture, draw
from perceptlab.protocols.report.page import write_page
from perceptlab.protocols.report.slider import sliders_of
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.results import human, tables
from perceptlab.protocols.results.folder import MEASURE_TABLES, PARTICIPANTS, REPORTS, RunFolder
from perceptlab.protocols.results.reading import Results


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
        measured, people = tables.measured(results), tables.participant_rows(results)
        names = [*REPORTS, *MEASURE_TABLES] if measured else [*REPORTS]
        if people:
            names.append(PARTICIPANTS)
        folder.ledger.require_free(folder.path / name for name in names)
        folder.withdraw_report()
        summary = Summary(results, measured)
        summary.command = summary.command or infer(results)
        if figures is not None:
            summary.pictures = list(_pictures(folder, results, figures))
            folder.keep_figures(picture.name for picture in summary.pictures)
            summary.sliders = list(sliders_of(results))
        human.write_human(folder.ledger, human.matches(results))
        tables.write_trials(folder.ledger, results)
        if people:
            columns = list(dict.fromkeys(name for row in people for name in row))
            tables.write_rows(folder.ledger, PARTICIPANTS, columns, people)
        if measured:
            tables.write_measures(folder.ledger, measured, summary.comparisons)
    write_page(folder.ledger, summary.about["title"], [summary])
    tables.write_rows(folder.ledger, "claims.csv", tables.CLAIM_COLUMNS, summary.claims)
    return summary


def _pictures(
    folder: RunFolder, results: Results, figures: Mapping[str, Illustration]
) -> Iterator[Picture]:
    for listed in next(iter(results.descriptions.values()))["figures"]:
        name, caption = listed["name"], listed["caption"]
        files = folder.figure_files(name)
        known = figures.get(name) or (BUILT_IN.get(name) if listed["built_in"] else None)
        if known:
            picture = draw(replace(known, caption=caption), results, files, folder.ledger)
            if picture:
                yield picture
        elif folder.ledger.entry(files[0]):
            yield Picture(name, caption, files[0])
        else:
            yield Picture(name, caption, files[0], "Only the protocol's script can redraw it.")
