"""The live view in a notebook."""

import threading
from pathlib import Path

from anywidget import AnyWidget
from traitlets import Unicode

from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.phases import Phase
from perceptlab.protocols.design.schedules import check_names
from perceptlab.protocols.watching.replay import Origin, Replay
from perceptlab.protocols.watching.watch import Request, Watch

FRONT_END = Path(__file__).with_name("templates")


class LiveView(AnyWidget):
    """What `Participant.watch` returns. It simulates in a thread of its own until it is closed."""

    _esm = (FRONT_END / "view.js").read_text("utf-8")
    _css = (FRONT_END / "view.css").read_text("utf-8")
    view = Unicode("{}").tag(sync=True)

    def __init__(self, replay: Replay) -> None:
        super().__init__()
        self.watch = Watch(replay, lambda view: setattr(self, "view", view))
        self.on_msg(lambda _, content, __: self.watch.send(Request.model_validate(content)))
        self.watch.begin()
        threading.Thread(target=self.watch.serve, daemon=True).start()

    def participant(self, branch: int = 0) -> Participant:
        """A copy of the participant as they are in the view now. After a fork, B is `branch` 1."""
        return self.watch.participant(branch)

    def close(self) -> None:
        """End the view and its thread."""
        self.watch.send(None)
        super().close()


def view_of(participant: Participant, pool: str, phases: tuple[Phase, ...]) -> LiveView:
    """The view of a `participant` from this `pool`, with `phases` to play."""
    if phases:
        check_names("watch", phases)
    categories = *participant.categories, *(label for phase in phases for label in phase.outputs)
    who = participant.circuit, participant.seed, participant.index, pool, categories
    weights = participant.learner.weights if len(participant.history) > 1 else None
    origin = Origin(
        f"Participant {participant.index}", *who, phases, participant.materials, weights
    )
    return LiveView(Replay(origin, {}))
