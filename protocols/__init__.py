"""Experiments: how to describe one, run it over a cohort, and read its results.

Each name is imported when it is first used, so that `perceptlab --help` answers at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # isort: off
    from perceptlab.protocols.cohorts.rebuilding import rebuild_report as rebuild_report
    from perceptlab.protocols.cohorts.replication import replicate as replicate
    from perceptlab.protocols.cohorts.runs import run as run
    from perceptlab.protocols.cohorts.sweeps import sweep as sweep
    from perceptlab.protocols.design.episode import Trial as Trial
    from perceptlab.protocols.design.errors import ProtocolError as ProtocolError
    from perceptlab.protocols.design.gaze import Gaze as Gaze
    from perceptlab.protocols.design.groups import (
        Groups as Groups,
        balanced_orders as balanced_orders,
    )
    from perceptlab.protocols.design.human import Human as Human
    from perceptlab.protocols.design.looking import Habituate as Habituate, Preference as Preference
    from perceptlab.protocols.design.participant import Participant as Participant
    from perceptlab.protocols.design.phases import (
        Adaptive as Adaptive,
        Phase as Phase,
        Record as Record,
        Test as Test,
        Track as Track,
        Train as Train,
        TrialList as TrialList,
    )
    from perceptlab.protocols.design.protocol import Protocol as Protocol
    from perceptlab.protocols.design.setup import Setup as Setup
    from perceptlab.protocols.design.staircase import Staircase as Staircase
    from perceptlab.protocols.design.stopping import Correct as Correct
    from perceptlab.protocols.fitting.fits import fit as fit
    from perceptlab.protocols.fitting.report import Fit as Fit
    from perceptlab.protocols.paradigms.percepts import (
        cosine as cosine,
        novelty as novelty,
        novelty_preference as novelty_preference,
        percept as percept,
    )
    from perceptlab.protocols.results.export import (
        export as export,
        to_neo as to_neo,
        to_nwb as to_nwb,
    )
    from perceptlab.protocols.results.kept import load_participant as load_participant
    from perceptlab.protocols.results.reading import Results as Results
else:
    _HOMES = {
        "cohorts.rebuilding": ["rebuild_report"],
        "cohorts.replication": ["replicate"],
        "cohorts.runs": ["run"],
        "cohorts.sweeps": ["sweep"],
        "design.episode": ["Trial"],
        "design.errors": ["ProtocolError"],
        "design.gaze": ["Gaze"],
        "design.groups": ["Groups", "balanced_orders"],
        "design.human": ["Human"],
        "design.looking": ["Habituate", "Preference"],
        "design.participant": ["Participant"],
        "design.phases": ["Adaptive", "Phase", "Record", "Test", "Track", "Train", "TrialList"],
        "design.protocol": ["Protocol"],
        "design.setup": ["Setup"],
        "design.staircase": ["Staircase"],
        "design.stopping": ["Correct"],
        "fitting.fits": ["fit"],
        "fitting.report": ["Fit"],
        "paradigms.percepts": ["cosine", "novelty", "novelty_preference", "percept"],
        "results.export": ["export", "to_neo", "to_nwb"],
        "results.kept": ["load_participant"],
        "results.reading": ["Results"],
    }
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, "figures"})

    def __getattr__(name: str) -> object:
        if name == "figures":
            return import_module(f"{__name__}.figures")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
