"""`run`: one protocol, one folder."""

from pathlib import Path
from typing import Any

from perceptlab.circuits.importing import interruptible
from perceptlab.protocols.cohorts.cohort import Cohort
from perceptlab.protocols.cohorts.conducting import conduct
from perceptlab.protocols.cohorts.loading import load_protocol
from perceptlab.protocols.cohorts.locking import holding
from perceptlab.protocols.cohorts.run_store import RunStore
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.report.terminal import announce
from perceptlab.protocols.results.collection import clear_collection
from perceptlab.protocols.results.files import file_name
from perceptlab.protocols.results.reading import Results

RESULTS = Path("results")


@interruptible()
def run(
    protocol: Protocol | str | Path,
    out: str | Path | None = None,
    *,
    client: Any = None,
    **options: Any,
) -> Results:
    """Simulate a cohort of participants, and write its results and its report.

    Repeating a call reuses what is saved, so an interrupted run resumes.

    Parameters
    ----------
    protocol
        A `Protocol`, the name of a built-in one, or the path of a script or of a trial table.
    out
        The folder to write into. By default it is `results/NAME`.
    client
        A Dask client, or the address of a scheduler. Without one, this computer's cores work.
    **options
        Those of the command line: `participants`, `seed`, `jobs`, `keep`, `conditions`, `reading`,
        `dynamics`, `circuit`, `settings` (a dictionary), `stimuli`, `ink` and `force`; for a table,
        `columns`, `where`, `learn`, `recode` and `features`. `quiet=True` prints nothing.

    Examples
    --------
    >>> results = run("three", "results/three", participants=2, jobs=1, quiet=True)
    >>> results["main"].sizes["participant"]
    2
    """
    chosen, protocol = Options(**options), load_protocol(protocol).asked_for(options)
    folder = Path(out) if out else RESULTS / file_name(protocol.name)
    store = RunStore(Cohort(protocol, chosen), folder)
    with holding(folder):
        summaries, _ = conduct([store], chosen, client, lambda: clear_collection(folder))
    if not chosen.quiet:
        announce([summaries[store]], folder)
    return Results(folder.absolute())
