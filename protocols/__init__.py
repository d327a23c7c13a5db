"""Experiments: how to describe one, run it over a cohort, and read its results."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perceptlab.protocols.cohorts.rebuilding import rebuild_report
    from perceptlab.protocols.cohorts.replication import replicate
    from perceptlab.protocols.cohorts.runs import run
    from perceptlab.protocols.cohorts.sweeps import sweep
    from perceptlab.protocols.design.episode import Trial
    from perceptlab.protocols.design.errors import ProtocolError
    from perceptlab.protocols.design.gaze import Gaze
    from perceptlab.protocols.design.groups import Groups, balanced_orders
    from perceptlab.protocols.design.human import Human
    from perceptlab.protocols.design.looking import Habituate, Preference
    from perceptlab.protocols.design.participant import Participant
    from perceptlab.protocols.design.phases import (
        Adaptive,
        Phase,
        Record,
        Test,
        Track,
        Train,
        TrialList,
    )
    from perceptlab.protocols.design.protocol import Protocol
    from perceptlab.protocols.design.setup import Setup
    from perceptlab.protocols.design.staircase import Staircase
    from perceptlab.protocols.design.stopping import Correct
    from perceptlab.protocols.fitting.fits import fit
    from perceptlab.protocols.fitting.report import Fit
    from perceptlab.protocols.paradigms.percepts import cosine, novelty, novelty_preference, percept
    from perceptlab.protocols.results.export import export, to_neo, to_nwb
    from perceptlab.protocols.results.kept import load_participant
    from perceptlab.protocols.results.reading import Results

# Imported on first use, so that `perceptlab --help` answers at once.
_HOMES = {
    "cohorts.runs": ("run",),
    "cohorts.replication": ("replicate",),
    "cohorts.sweeps": ("sweep",),
    "design.errors": ("ProtocolError",),
    "design.participant": ("Participant",),
    "design.episode": ("Trial",),
    "design.phases": ("Adaptive", "Phase", "Record", "Test", "Track", "Train", "TrialList"),
    "design.protocol": ("Protocol",),
    "design.groups": ("Groups", "balanced_orders"),
    "design.stopping": ("Correct",),
    "design.human": ("Human",),
    "design.gaze": ("Gaze",),
    "design.looking": ("Habituate", "Preference"),
    "design.staircase": ("Staircase",),
    "design.setup": ("Setup",),
    "fitting.fits": ("fit",),
    "fitting.report": ("Fit",),
    "paradigms.percepts": ("cosine", "novelty", "novelty_preference", "percept"),
    "cohorts.rebuilding": ("rebuild_report",),
    "results.export": ("export", "to_neo", "to_nwb"),
    "results.kept": ("load_participant",),
    "results.reading": ("Results",),
}
__all__ = [
    "Adaptive",
    "Correct",
    "Fit",
    "Gaze",
    "Groups",
    "Habituate",
    "Human",
    "Participant",
    "Phase",
    "Preference",
    "Protocol",
    "ProtocolError",
    "Record",
    "Results",
    "Setup",
    "Staircase",
    "Test",
    "Track",
    "Train",
    "Trial",
    "TrialList",
    "balanced_orders",
    "cosine",
    "export",
    "fit",
    "load_participant",
    "novelty",
    "novelty_preference",
    "percept",
    "rebuild_report",
    "replicate",
    "run",
    "sweep",
    "to_neo",
    "to_nwb",
]


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module(f"{__name__}.figures")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
