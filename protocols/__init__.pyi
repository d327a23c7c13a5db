from . import figures as figures
from .cohorts.rebuilding import rebuild_report as rebuild_report
from .cohorts.replication import replicate as replicate
from .cohorts.runs import run as run
from .cohorts.scorecards import score as score
from .cohorts.sweeps import sweep as sweep
from .design.effect import Effect as Effect
from .design.episode import Trial as Trial
from .design.errors import ProtocolError as ProtocolError
from .design.gaze import Gaze as Gaze
from .design.groups import Groups as Groups, balanced_orders as balanced_orders
from .design.human import Human as Human
from .design.looking import Habituate as Habituate, Preference as Preference
from .design.participant import Participant as Participant
from .design.phases import (
    Adaptive as Adaptive,
    Phase as Phase,
    Record as Record,
    Test as Test,
    Track as Track,
    Train as Train,
    TrialList as TrialList,
)
from .design.protocol import Protocol as Protocol
from .design.setup import Setup as Setup
from .design.staircase import Staircase as Staircase
from .design.stopping import Correct as Correct
from .fitting.fits import fit as fit
from .fitting.power import power as power
from .fitting.report import Fit as Fit, Power as Power
from .paradigms.percepts import (
    cosine as cosine,
    novelty as novelty,
    novelty_preference as novelty_preference,
    percept as percept,
)
from .results.export import export as export, to_neo as to_neo, to_nwb as to_nwb
from .results.kept import load_participant as load_participant
from .results.reading import Results as Results
