"""`run`: one protocol, one folder."""

from pathlib import Path
from typing import Any

from perceptlab.protocols.cohorts.conductor import build, conduct, holding, refuse_conflicts
from perceptlab.protocols.cohorts.experiment import Experiment
from perceptlab.protocols.design.loading import load_protocol
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.terminal import announce
from perceptlab.protocols.results.collection import clear
from perceptlab.protocols.results.files import file_name
from perceptlab.protocols.results.reading import Results

RESULTS = Path("results")


def run(
    protocol: Protocol | str | Path,
    out: str | Path | None = None,
    *,
    client: Any = None,
    **options: Any,
) -> Results:
    """Simulate a cohort and write its results and report.

    The options are those of the command line: `participants`, `seed`, `jobs`, `keep`,
    `conditions`, `reading`, `dynamics`, `settings` (a dictionary), `stimuli`, `ink`, `force`;
    and `quiet`. `client` is a Dask client or a scheduler's address.
    """
    chosen, protocol = Options(**options), load_protocol(protocol)
    folder = Path(out) if out else RESULTS / file_name(protocol.name)
    experiments = [Experiment(protocol, chosen, folder.absolute())]
    for error in () if client else filter(None, build(experiments, chosen)):
        raise error
    with holding(folder):
        if chosen.force and experiments[0].conflict():
            clear(folder)
        else:
            refuse_conflicts(experiments)
        summaries = conduct(experiments, chosen, client)
    if not chosen.quiet:
        announce([each for each in summaries if isinstance(each, Summary)], folder)
    return Results(folder.absolute())
