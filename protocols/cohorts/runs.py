"""`run`: one protocol, one folder."""

from pathlib import Path
from typing import Any

from perceptlab.protocols.cohorts.cohort import Cohort
from perceptlab.protocols.cohorts.conductor import conducting
from perceptlab.protocols.cohorts.loading import load_protocol
from perceptlab.protocols.cohorts.locking import holding
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.terminal import announce
from perceptlab.protocols.results.collection import clear_collection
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
    `conditions`, `reading`, `dynamics`, `circuit`, `settings` (a dictionary), `stimuli`, `ink`,
    `force`; and `quiet`. `client` is a Dask client or a scheduler's address.
    """
    chosen, protocol = Options(**options), load_protocol(protocol).asked_for(options)
    folder = Path(out) if out else RESULTS / file_name(protocol.name)
    cohort = Cohort(protocol, chosen, folder.absolute())
    with holding(folder), conducting([cohort], chosen, client) as conductor:
        clear_collection(folder)
        summaries = conductor.complete()
    if not chosen.quiet:
        announce([each for each in summaries if isinstance(each, Summary)], folder)
    return Results(folder.absolute())
