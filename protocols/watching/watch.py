"""Carries out what the page asks for, one request at a time, and publishes what it then shows."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError, validate_call
from pydantic_core import to_json

from perceptlab.circuits import Circuit, Learner, Weights
from perceptlab.circuits.catalogue import configured
from perceptlab.circuits.neighbours import importable
from perceptlab.protocols.design.errors import BAD_INPUT, ProtocolError
from perceptlab.protocols.design.limits import check_size
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.phases import Test, TrialList
from perceptlab.protocols.design.settings import require_effect
from perceptlab.protocols.watching.branch import Branch, Place
from perceptlab.protocols.watching.controls import uploaded, value_for
from perceptlab.protocols.watching.replay import Replay, Step
from perceptlab.protocols.watching.scene import Scene
from perceptlab.protocols.watching.script import script_of
from perceptlab.stimuli import Stimulus, blank, text
from perceptlab.stimuli.resizing import fit

FRAME, LONGEST_STRETCH = 1 / 30, 0.25  # seconds: of a frame in play, and between looks at Stop
WIDENING = 0.06  # in play, a frame adds this share to the trials of the step so far
MOST_OFFERED = 48  # of the protocol's stimuli
BUILDING = "Building the network. The first time, it has to be compiled"
ACTIONS = {"draw", "clear", "write", "upload", "pick", "test", "teach", "choose_cell"}
ACTIONS |= {"play", "frame", "pause", "step", "seek"}
ACTIONS |= {"change", "lesion", "fork", "choose", "reset", "script"}
Words = Annotated[str, Field(max_length=256)]


class Request(BaseModel):
    """`ticket` comes back with the answer, and `control` with any error."""

    action: str
    arguments: dict[str, Any] = {}
    control: Words = ""
    ticket: Words = ""


class Stopped(BaseException):
    """Ends a long simulation, whatever errors a phase's own code catches."""


class Watch:
    """The live view without its host. Any thread may `send`, and one must `begin` and `serve`.

    `publish` gets each new view as JSON. The methods named in `ACTIONS` are what the page can ask
    for. Each puts a new `scene` in the place of the old, so a request that fails changes nothing.
    """

    scene: Scene

    def __init__(self, replay: Replay, publish: Callable[[str], None]) -> None:
        self._replay, self._publish = replay, publish
        self._requests = SimpleQueue[Request | None]()
        self._stop, self._is_playing = threading.Event(), False
        self._pace = 1  # the trials that take about `LONGEST_STRETCH`
        self._view: dict[str, Any] = {}
        self._answer: dict[str, str] = {}
        self._errors: dict[str, str] = {}  # by control, until that is used again
        self._actions = {name: validate_call(getattr(self, name)) for name in ACTIONS}

    def send(self, request: Request | None) -> None:
        """Queue a `request`. None ends `serve`."""
        if request is None or request.action == "pause":
            self._stop.set()
        self._requests.put(request)

    def begin(self) -> None:
        """Make the participant, and the first view. Any error in that is raised."""
        with importable(*self._replay.origin.neighbours):
            self.reset()
            self._view = self.scene.described()
        self._say()

    def serve(self) -> None:
        """Answer requests, and play between them."""
        shown, due = self.scene, 0.0
        while request := self._next_request(due):
            due = time.monotonic() + FRAME
            self._answer = {"ticket": request.ticket or self._answer.get("ticket", "")}
            self._errors.pop(request.control, None)
            with self._undone_on_error(self.scene, request.control):
                self._actions[request.action](**request.arguments)
            if request.action != "draw" or self._requests.empty():  # else the stroke goes on
                with self._undone_on_error(shown, request.control):
                    self._view, shown = self.scene.described(), self.scene
                self._say()

    def _next_request(self, due: float) -> Request | None:
        wait = max(due - time.monotonic(), 0) if self._is_playing else None
        try:
            return self._requests.get(timeout=wait)
        except Empty:
            return Request(action="frame", control="play")

    @contextmanager
    def _undone_on_error(self, before: Scene, control: str) -> Iterator[None]:
        try:
            with importable(*self._replay.origin.neighbours), suppress(Stopped):
                yield
        except Exception as error:  # a user's own code may raise anything
            message = error.args[0] if isinstance(error, BAD_INPUT) else repr(error)
            if isinstance(error, ValidationError):
                message = "{loc[0]}: {msg}.".format_map(error.errors()[0])
            self.scene, self._errors[control], self._is_playing = before, message, False

    def _say(self, busy: str | None = None, share: float | None = None) -> None:
        status = {"busy": busy, "share": share, "playing": self._is_playing, "errors": self._errors}
        self._publish(to_json(self._view | self._answer | status, inf_nan_mode="null").decode())

    def participant(self, branch: int = 0) -> Participant:
        """A copy of a `branch`'s participant as they are now, with the settings that hold."""
        scene = self.scene
        own = scene.branches[branch]
        return own.at(scene.place).changed(own.steps[scene.place.step].settings)

    def _update(self, **changes: Any) -> None:
        self.scene = replace(self.scene, **changes)

    # The stimulus

    def draw(self, cells: list[tuple[NonNegativeInt, NonNegativeInt]], ink: bool) -> None:
        pixels = self.scene.stimulus.pixels.copy()
        for row, col in cells:
            pixels[row : row + 1, col : col + 1] = ink
        self._update(stimulus=Stimulus("drawing", pixels))

    def clear(self) -> None:
        self._update(stimulus=blank(self.scene.stimulus.shape))

    def write(self, characters: Words) -> None:
        pixels, shape = text(characters).pixels, self.scene.stimulus.shape
        self._update(stimulus=Stimulus(characters, fit(pixels, shape)))

    def upload(self, name: Words, data: str) -> None:
        self._update(stimulus=uploaded(name, data, self.scene.circuit(0)))

    def pick(self, number: NonNegativeInt) -> None:
        self._update(stimulus=list(self.scene.tray)[number])

    def test(self) -> None:
        self._update(tests=self.scene.tests + 1)

    def choose_cell(self, group: Words, number: NonNegativeInt) -> None:
        most = max(branch["groups"].get(group, 0) for branch in self._view["branches"])
        if number >= most:
            raise ProtocolError(f"There are {most} such cells with a voltage, numbered from 0.")
        self._update(cell=(group, number))

    def teach(self, category: Words, times: Annotated[int, Field(ge=1, le=100_000)]) -> None:
        scene, label = self.scene, category.strip() or None
        number = sum(not isinstance(s.phase, str) and not s.start for s in scene.branches[0].steps)

        def with_lesson(future: list[Step], is_chosen: bool) -> list[Step]:
            name, shown = self._replay.unused(f"your lesson {number}"), [scene.stimulus]
            lesson = TrialList(name, shown, categories=[label], repeats=times, learn=is_chosen)
            return [future[0].instead(lesson), *future]

        self._edit(with_lesson)
        after = Place(self.scene.place.step + 1)
        if label and label not in scene.branches[0].replay.categories:  # it needs another output
            self._restart({}, label)
        self._update(tray=scene.tray | {scene.stimulus: label})
        self._go_to(after)

    # Time

    def play(self) -> None:
        if self.scene.place == self.scene.end:
            self._go_to(Place(0))
        self._is_playing = self.scene.place < self.scene.end

    def pause(self) -> None:
        self._stop.clear()
        self._is_playing = False

    def step(self, forward: bool) -> None:
        step, trial = self.scene.place
        if not (forward or trial):
            step = max((at for at in range(step) if self.scene.length(at)), default=0)
            trial = self.scene.length(step)
        self.seek(step, trial + 1 if forward else max(trial - 1, 0))

    def seek(self, step: NonNegativeInt, trial: NonNegativeInt) -> None:
        self._is_playing = False
        self._go_to(min(Place(step, trial), self.scene.end))

    def frame(self) -> None:
        self._advance(max(1, round(WIDENING * self.scene.place.trial)))
        self._is_playing = self.scene.place < self.scene.end

    def _go_to(self, goal: Place) -> None:
        start = min(branch.latest(goal) for branch in self.scene.branches)
        self._update(place=start)
        said = time.monotonic()
        while self.scene.place < goal:
            step, trial = self.scene.place
            length = self.scene.length(step)
            self._advance((goal.trial if step == goal.step else length) - trial)
            if time.monotonic() > said + LONGEST_STRETCH:
                name = self.scene.branches[0].excerpts[step].name
                doing = f"Simulating {name}: trial {trial:,} of {length:,}"
                self._say(doing, share=trial / (length or 1))
                said = time.monotonic()

    def _advance(self, most: int) -> None:
        """Go on by up to so many trials, or by fewer if they take long."""
        scene, (step, trial) = self.scene, self.scene.place
        is_fixed = scene.branches[0].excerpts[step].whole.is_fixed
        count = min(most, self._pace if trial and is_fixed else trial + 1)
        goal, began = Place(step, trial + count), time.monotonic()
        self._check()
        for branch in scene.branches:
            branch.at(goal, self._check)
        self._pace = round(count * min(2, LONGEST_STRETCH / (time.monotonic() - began + 1e-6))) or 1
        for branch in scene.branches:
            for place in (goal,) if trial else (scene.place, goal):
                branch.measure(place)
        self._update(place=goal if goal.trial < scene.length(step) else Place(step + 1))

    def _check(self) -> None:
        if self._stop.is_set():
            raise Stopped

    # Changes

    def change(self, name: Words, value: Words, from_the_start: bool) -> None:
        scene = self.scene
        setting = {name: value_for(scene.parameter_controls(), name, value)}
        if from_the_start or name == "dynamics":
            return self._restart(setting)
        for number in scene.chosen:
            now = scene.circuit(number)
            then = configured(now, setting)
            require_effect(then, setting)
            check_size(then)
            if not scene.branches[number].machine.fits(then):
                self._say(BUILDING)
            old, new = _first_weights(now), _first_weights(then)
            if old.keys() != new.keys() or not all(np.array_equal(old[n], new[n]) for n in old):
                raise ProtocolError(
                    f"{name} gives other first weights. Change it “from the start”."
                )
        self._edit(_with("settings", setting))

    def lesion(self, name: Words, value: Words) -> None:
        self._edit(_with("lesion", {name: value_for(self.scene.lesion_controls(), name, value)}))

    def _edit(self, later: Callable[[list[Step], bool], list[Step]]) -> None:
        """Every branch is cut here, so that they differ in nothing but what was changed."""
        scene, branches = self.scene, []
        for number, branch in enumerate(scene.branches):
            future = later(branch.future(scene.place), number in scene.chosen)
            branches.append(branch.edited(scene.place, future))
        step, trial = scene.place
        self._update(branches=tuple(branches), place=Place(step + bool(trial)))

    def _restart(self, setting: Mapping[str, Any], *categories: str) -> None:
        self._say(BUILDING)
        scene, branches = self.scene, []
        for number, branch in enumerate(scene.branches):
            branches.append(branch.restarted(setting if number in scene.chosen else {}, categories))
        self._update(branches=tuple(branches), place=Place(0))

    def fork(self, keep: tuple[NonNegativeInt, ...]) -> None:
        branches = tuple(self.scene.branches[number] for number in keep[:2])
        self._update(branches=branches, chosen=(len(branches) - 1,))

    def choose(self, branches: Annotated[set[NonNegativeInt], Field(min_length=1)]) -> None:
        self._update(chosen=tuple(sorted(branches)))

    def reset(self) -> None:
        self._say(BUILDING)
        replay, nothing = self._replay, blank(self._replay.origin.circuit.shape)
        branch = Branch(replay, [*map(Step, replay.phases), Step(Test("end", [nothing]), stop=0)])
        tray: dict[Stimulus, str | None] = {}
        phases = zip(replay.phases.values(), branch.drawn, strict=False)
        for _, (stimuli, labels) in sorted(phases, key=lambda pair: not isinstance(pair[0], Test)):
            for stimulus, label in zip(stimuli, labels, strict=True):
                if stimulus in tray or len(tray) < MOST_OFFERED:
                    tray[stimulus] = tray.get(stimulus) or label
        self.scene = Scene((branch,), Place(0), next(iter(tray), nothing), tray)
        self._is_playing, self._errors = False, {}

    def script(self, branch: NonNegativeInt) -> None:
        self._is_playing = False
        place, own = self.scene.place, self.scene.branches[branch]
        test = TrialList(self._replay.unused("your test"), [self.scene.stimulus], learn=False)
        done = own.edited(place, [own.steps[place.step].instead(test)])
        steps = [step for at, step in enumerate(done.steps) if done.length(at)]
        self._answer["script"] = script_of(done.replay, steps)


def _first_weights(circuit: Circuit) -> Weights:
    return Learner(circuit, circuit.initial_weights(np.random.default_rng(0))).weights


def _with(part: str, values: Mapping[str, Any]) -> Callable[[list[Step], bool], list[Step]]:
    """The edit that gives all later steps these values among their "settings" or their "lesion"."""

    def later(future: list[Step], is_chosen: bool) -> list[Step]:
        given = values if is_chosen else {}
        return [step._replace(**{part: {**getattr(step, part), **given}}) for step in future]  # type: ignore[arg-type]

    return later
