"""`replicate`: both papers at once."""

from pathlib import Path
from typing import Any

from perceptlab.circuits.importing import interruptible
from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.cohorts.cohort import Cohort
from perceptlab.protocols.cohorts.collecting import collect
from perceptlab.protocols.cohorts.loading import PAPERS, load_protocol
from perceptlab.protocols.cohorts.runs import RESULTS
from perceptlab.protocols.design.command import Command
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.results.collection import Collection, Member
from perceptlab.protocols.results.reading import Report

KEEPS = {"addition": 1}  # unless `keep` is given, since one participant's weights take 34 MB
NOT_ON_THE_COMMAND_LINE = "conditions", "circuit", "settings", "stimuli", "ink", "columns"


@interruptible()
def replicate(out: str | Path | None = None, *, client: Any = None, **options: Any) -> Report:
    """Run every protocol of the two papers, under every reading and with its controls.

    Parameters
    ----------
    out
        The folder to write into. By default it is `results/replication`.
    client, **options
        As for `run`. `reading` limits it to one reading of Gerganov et al.
    """
    chosen, folder = Options(**options), Path(out) if out else RESULTS / "replication"
    members = []
    for name in PAPERS:
        readings = load_protocol(name).circuit.readings
        if "reading" in options and len(readings) > 1:
            if chosen.reading not in readings:
                raise ProtocolError(unknown("reading", chosen.reading, readings))
            readings = {chosen.reading: {}}
        for reading in readings:
            place = f"{name}-{reading}" if len(load_protocol(name).circuit.readings) > 1 else name
            members.append(Member(folder=place, protocol=name, varied={"reading": reading}))

    def cohort_of(member: Member) -> Cohort:
        protocol = load_protocol(member.protocol).asked_for(options | member.varied)
        keep = KEEPS.get(member.protocol, chosen.keep) if chosen.is_open("keep") else chosen.keep
        return Cohort(protocol, chosen.changed(member.varied | {"keep": keep}))

    title = "Replication of Gerganov et al. and Chen et al."
    collection = Collection(title=title, identity="replicate", is_sweep=False, members=members)
    collection.command = Command(program=["perceptlab", "replicate"]).with_options(
        options | {"participants": chosen.participants}
    )
    for name in options.keys() & {*NOT_ON_THE_COMMAND_LINE}:
        collection.command.obstacles += [f"the option {name}"] * bool(options[name])
    return collect(collection, cohort_of, folder, chosen, client)
