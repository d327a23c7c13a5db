"""`report`: tables, figures and pages again, from the saved files alone."""

from pathlib import Path
from typing import Any

from perceptlab.protocols.cohorts.inferring import command_of, command_of_all
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.report.overview import write_overview
from perceptlab.protocols.report.run_report import write_report
from perceptlab.protocols.report.terminal import announce
from perceptlab.protocols.results.collection import read_collection
from perceptlab.protocols.results.folder import FIGURES, RunFolder
from perceptlab.protocols.results.reading import Report, Results


def rebuild_report(folder: str | Path, *, quiet: bool = False) -> Report:
    """Write the tables, figures and page again, from the result files alone.

    Parameters
    ----------
    folder
        What a run, a sweep or a replication wrote.
    quiet
        Whether to leave out the summary in the terminal.
    """
    path, own = Path(folder), RunFolder(Path(folder))
    if not (collection := read_collection(own)):
        own.check_finished()
        summaries = [write_report(own, {}, infer=command_of)]
    elif collection.is_scorecard:
        raise ProtocolError(f"{path} holds a scorecard. To redraw it, repeat its command.")
    elif not collection.finished:
        raise ProtocolError(f"The run in {path} is unfinished. Repeat its command first.")
    else:
        summaries = []
        own.recognise((), collection.figures)
        for member in (listed for listed in collection.members if not listed.error):
            illustrated = not collection.is_sweep or (path / member.folder / FIGURES).exists()
            figures: Any = {} if illustrated else None
            summaries.append(
                write_report(RunFolder(path / member.folder), figures, infer=command_of)
            )
            summaries[-1].varied = member.varied
        collection.command = collection.command or command_of_all(collection, summaries)
        write_overview(own, collection, summaries)
    if not quiet:
        announce(summaries, path, collection)
    return Report(path) if collection else Results(path)
