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
from perceptlab.protocols.results.netcdf import kept_weights, opened, read_header
from perceptlab.protocols.results.variables import variables_of


def load_participant(
    path: str | Path, index: int = 0, after: str | None = None, using: Iterable[type] = ()
) -> Participant:
    """The participant as at the end of a phase (by default the last), ready to probe or `run`.

    `using` lists the classes of any rule, dynamics or circuit that is not built in. No code is
    ever taken from a result file.
    """
    if not (header := read_header(Path(path))):
        raise ProtocolError(f"{path} is not a perceptlab result. Give a CONDITION.nc file.")
    if Path(path) in RunFolder(Path(path).parent).survey()[1]:
        raise ProtocolError(f"{path} is damaged. Run the experiment into its folder again.")
    about, parameters = json.loads(header["description"]), json.loads(header["parameters"])
    with opened(Path(path)) as file:
        stored = variables_of(file)
        phases, kept = list(stored["snapshot"][...]), stored["kept"].shape[0]
        if after is not None and after not in phases:
            raise ProtocolError(unknown("phase", after, phases))
        if not 0 <= index < kept:
            raise ProtocolError(
                f"{path} keeps the weights of participants 0 to {kept - 1}, not {index}. "
                "Run with --keep all to keep everyone's."
            )
        history = {
            phase: Episode(kept_weights(stored, index, snapshot))
            for snapshot, phase in enumerate(phases[: phases.index(after or phases[-1]) + 1])
        }
        categories = list(stored["output"][...]) if "output" in stored else []
        if "drawn" in stored:
            parameters |= zip(
                stored["parameter"][...], stored["drawn"][index].tolist(), strict=True
            )
    return Participant(
        restored(header["circuit"], parameters, using),
        header["seed"],
        index,
        categories=categories,
        pool=about["pool"],
        history=history,
    )
