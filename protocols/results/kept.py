"""Brings a kept participant back from a result file."""

import json
from collections.abc import Iterable
from pathlib import Path

from perceptlab.circuits.catalogue import restored
from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.episode import Episode
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.results.folder import RunFolder
from perceptlab.protocols.results.netcdf import kept_weights, open_dataset, read_header
from perceptlab.protocols.results.origins import own_classes


def load_participant(
    path: str | Path, index: int = 0, after: str | None = None, using: Iterable[type] = ()
) -> Participant:
    """Bring back a simulated participant with their weights, to be probed or trained further.

    Parameters
    ----------
    path
        A result file, `CONDITION.nc`.
    index
        The participant's number, from 0. A run keeps the weights of the first five,
        unless `keep` asks for more.
    after
        The phase at whose end the weights are taken, by default the last. `"initial"`
        gives those from before any learning.
    using
        The classes of any rule, dynamics or circuit that is not built in. No code is
        ever taken from a result file.

    Examples
    --------
    >>> from perceptlab.protocols import load_participant, run
    >>> results = run("three", "results/three", participants=1, quiet=True)
    >>> load_participant(results.files["main"]).weights("recurrent").shape
    (512, 512)
    """
    path, using = Path(path), tuple(using)
    header = read_header(path)
    if not header:
        raise ProtocolError(f"{path} is not a perceptlab result. Give a CONDITION.nc file.")
    if path in RunFolder(path.parent).survey()[1]:
        raise ProtocolError(f"{path} is damaged. Run the experiment into its folder again.")
    parameters = json.loads(header["parameters"])
    with path.open("rb") as raw, open_dataset(raw) as data:
        phases, kept = data["snapshot"].values.tolist(), data.sizes["kept"]
        if after is not None and after not in phases:
            raise ProtocolError(unknown("phase", after, phases))
        if not 0 <= index < kept:
            raise ProtocolError(
                f"{path} keeps the weights of participants 0 to {kept - 1}, not {index}. "
                "Run with --keep all to keep everyone's."
            )
        history = {
            phase: Episode(kept_weights(data, index, snapshot))
            for snapshot, phase in enumerate(phases[: phases.index(after or phases[-1]) + 1])
        }
        categories = data["output"].values.tolist() if "output" in data else []
        if "drawn" in data:
            parameters |= data["drawn"][index].to_series().to_dict()
    return Participant(
        restored(header["circuit"], parameters, own_classes(header, using)),
        header["seed"],
        index,
        categories=categories,
        pool=json.loads(header["description"])["pool"],
        history=history,
    )
