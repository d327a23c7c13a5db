"""The live view without its page: what each request does, and what the script repeats."""

import base64
import io
import json
import queue
import runpy
import threading

import numpy as np
import pytest
from PIL import Image

from perceptlab.circuits import Perceptual, Pulse, Rate
from perceptlab.circuits.extensions import Tuned, Wholes
from perceptlab.protocols import (
    Adaptive,
    Correct,
    Participant,
    Test,
    Train,
    load_participant,
    run,
)
from perceptlab.protocols.watching.replay import Replay
from perceptlab.protocols.watching.watch import Request, Watch
from perceptlab.stimuli import circle, masked, text

HORSE, OX = text("马"), text("牛")
RING = circle((7, 7), 5).draw("ring", 15)


class Driver:
    """Asks as the page does, and waits for each answer."""

    def __init__(self, watch, views):
        self.watch, self.views, self.tickets = watch, views, 0

    def ask(self, action, **arguments):
        self.tickets += 1
        ticket = str(self.tickets)
        self.watch.send(Request(action=action, arguments=arguments, ticket=ticket))
        return self.until(lambda view: view.get("ticket") == ticket and not view["busy"])

    def until(self, is_reached):
        while not is_reached(view := json.loads(self.views.get(timeout=300))):
            pass
        return view

    def __call__(self, action, **arguments):
        view = self.ask(action, **arguments)
        assert view["errors"] == {}
        return view

    def refusal(self, action, **arguments):
        return self.ask(action, **arguments)["errors"][""]

    def weights(self, branch=0):
        return self.watch.participant(branch).learner.weights


@pytest.fixture
def watching(no_figures):
    """Takes a protocol and its options, or a participant and phases."""
    ends = []

    def start(source, *phases, **options):
        views = queue.Queue()
        if isinstance(source, Participant):
            widget = source.watch(*phases)
            widget.observe(lambda change: views.put(change.new), "view")
            ends.append(widget.close)
            return Driver(widget.watch, views)
        watch = Watch(Replay(source, options), views.put)
        watch.begin()
        threading.Thread(target=watch.serve, daemon=True).start()
        ends.append(lambda: watch.send(None))
        return Driver(watch, views)

    yield start
    for end in ends:
        end()


def are_same(one, other):
    return one.keys() == other.keys() and all(one[n].tobytes() == other[n].tobytes() for n in one)


def repeated(view, folder, branch=0, seed=0, index=0, out="out"):
    """The weights with which the downloaded script ends."""
    script = folder / f"watched{branch}.py"
    script.write_text(view("script", branch=branch)["script"], "utf-8")
    results = run(script, folder / f"{out}{branch}", seed=seed, keep="all", jobs=1, quiet=True)
    return load_participant(next(iter(results.files.values())), index).learner.weights


def titles(view):
    return [panel["title"] for panel in view["branches"][0]["panels"]]


def image_file(kind, image):
    with io.BytesIO() as file:
        image.save(file, kind)
        return base64.b64encode(file.getvalue()).decode()


def test_any_way_through_the_phases_gives_the_weights_of_a_run(watching, tmp_path):
    view = watching("infant", seed=3)
    view("seek", step=0, trial=777)
    early = view.weights()
    view("seek", step=2, trial=30)
    view("seek", step=0, trial=776)
    assert view("step", forward=True)["place"] == [0, 777]
    assert are_same(view.weights(), early)
    view("seek", step=2, trial=390)
    view("play")
    assert view.until(lambda shown: not shown["playing"])["place"] == [4, 0]
    assert view("step", forward=False)["place"] == [3, 2]
    results = run("infant", tmp_path, participants=1, conditions="pacman", seed=3, quiet=True)
    assert are_same(view.weights(), load_participant(results.files["pacman"]).learner.weights)
    assert not are_same(view.weights(), early)


def test_each_branch_has_a_script_that_repeats_it_to_the_bit(watching, tmp_path):
    view, nasty = watching("infant", seed=3), '""" \\ {x} \'); raise SystemExit #'
    greys = np.random.default_rng(0).integers(256, size=(15, 15), dtype=np.uint8)
    view("seek", step=0, trial=500)
    view("fork", keep=[0, 0])
    view("change", name="feedforward.rate", value="0.3", from_the_start=False)
    view("change", name="blank_wins", value="True", from_the_start=False)  # other objects
    view("lesion", name="noise", value="0.2")
    view("lesion", name="silence", value="0.25")
    view("seek", step=1, trial=321)
    view("choose", branches=[0, 1])
    view("upload", name=nasty, data=image_file("PNG", Image.fromarray(greys)))
    view("teach", category=nasty, times=3)
    shown = view("seek", step=5, trial=17)
    assert shown["categories"] == [nasty]
    assert [len(branch["changes"]) for branch in shown["branches"]] == [0, 4]
    assert not are_same(view.weights(0), view.weights(1))
    for branch in (0, 1):
        assert are_same(repeated(view, tmp_path, branch, seed=3), view.weights(branch))

    again = watching(str(tmp_path / "watched1.py"), seed=3)
    again("seek", step=99, trial=0)
    assert are_same(again.weights(), view.weights(1))
    again("seek", step=1, trial=7)
    view("seek", step=1, trial=7)
    assert are_same(again.weights(), view.weights(1))
    again("teach", category="", times=1)
    assert are_same(repeated(again, tmp_path, seed=3, out="again"), again.weights())


def test_the_script_finds_a_rules_file_from_another_folder(
    perceptlab, tmp_path, monkeypatch, no_figures
):
    rule = "class Slow(Rule):\n    equation = 'dw = 0.01 * a_post * (a_pre - w)'\n"
    (tmp_path / "slow.py").write_text(f"from perceptlab.circuits import Rule\n{rule}")

    def download(server, opens_browser):
        server.watch.begin()
        server.watch.send(Request(action="script", arguments={"branch": 0}))
        server.watch.send(None)
        server.watch.serve()
        (tmp_path / "watched.py").write_text(json.loads(server._view)["script"], "utf-8")
        server._socket.close()

    monkeypatch.setattr("perceptlab.protocols.watching.server.Server.run", download)
    assert perceptlab("watch", "infant", "--set", "feedforward=slow.py").status == 0
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    results = run(tmp_path / "watched.py", jobs=1, quiet=True)
    assert results.parameters()["feedforward"] == "slow"


def test_a_fork_keeps_the_order_of_trials_so_only_the_change_tells_it_apart(watching):
    changed, plain = watching("infant"), watching("infant")
    changed("seek", step=0, trial=101)
    changed("fork", keep=[0, 0])
    changed("lesion", name="cut", value="horizontal")
    changed("seek", step=9, trial=0)
    plain("seek", step=9, trial=0)
    assert are_same(changed.weights(0), plain.weights())
    assert not are_same(changed.weights(1), plain.weights())


def test_a_trained_participant_goes_on_through_phases_of_every_kind(watching, tmp_path):
    def by_hand(participant):
        for _ in range(9):
            participant.present(OX, "ox")

    circuit = Perceptual(size=16, field=8, choice="softmax", retinal_noise=0.1)
    learner = Participant(circuit, 5, 1, categories=["horse", "ox"])
    learner.present(HORSE, "horse")
    before = learner.learner.weights
    naming = Train("naming", [HORSE, OX], categories=["horse", "ox"], until=Correct(6))
    phases = naming, Adaptive("by hand", by_hand, labels=["ox"]), Test("last", [OX])
    view = watching(learner, *phases)
    view("seek", step=0, trial=3)
    assert view("seek", step=9, trial=0)["steps"][1] == ["by hand", 9]
    assert are_same(learner.learner.weights, before)
    assert are_same(view.weights(), learner.run(*phases).learner.weights)

    view("seek", step=1, trial=4)
    view("write", characters="羊")
    assert view("teach", category="sheep", times=20)["branches"][0]["panels"][1]["bars"][2][1] > 0.7
    view("step", forward=True)
    assert are_same(repeated(view, tmp_path, seed=5, index=1), view.weights())


def test_pulses_stay_with_their_trials_when_a_phase_is_cut(watching):
    infant = Participant(Perceptual().under(dynamics=Rate()))
    study = Train("study", [RING], cycles=4, pulses=[Pulse(trials=[2])])
    view = watching(infant, study)
    view("step", forward=True)
    view("lesion", name="noise", value="0")
    assert "Rates" in titles(view("seek", step=9, trial=0))
    assert view.watch.participant().history["study from 1"].marked("pulsed").tolist() == [0, 1, 0]


def test_the_attractor_shows_its_cue_settling(watching):
    view = watching("horse")
    view("seek", step=1, trial=0)
    panels = {p["title"]: p for p in view("write", characters="蓝马")["branches"][0]["panels"]}
    shown, seen = (tile["png"] for tile in panels["What it sees"]["tiles"])
    first, *_, last = (tile["png"] for tile in panels["Settling"]["tiles"])
    assert (first, last) == (shown, seen) and shown != seen
    assert "without categories" in view.refusal("teach", category="horse", times=1)


def test_a_long_phase_shows_its_progress_and_can_be_stopped(watching):
    for phase in (
        Train("long", [RING], cycles=9_000_000),
        Adaptive("long", lambda who: [who.present(RING) for _ in range(10**6)], most=10**6),
    ):
        view = watching(Participant(Perceptual()), phase)
        view.watch.send(Request(action="seek", arguments={"step": 1, "trial": 0}))
        view.until(lambda shown: shown["share"])
        step, trial = view("pause")["place"]
        assert step == 0 and trial > 0


def test_bad_values_are_refused_and_none_is_run_or_opened(watching, tmp_path):
    view, rule = watching("infant"), tmp_path / "rule.py"
    rule.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    before = view("seek", step=0, trial=5)
    for name, value, from_the_start, words in [
        ("feedforward", str(rule), True, "Unknown feedforward"),
        ("dynamics", str(rule), True, "Unknown dynamics"),
        ("feedforward.homeostasis", str(rule), True, "Unknown parameter"),
        ("eta", "normal(0.1, 0.01)", True, "needs a number"),
        ("eta", "nan", False, "needs a number"),
        ("eta", "-1", False, "greater than or equal to 0"),
        ("units", "1000000", True, "synapses"),
        ("units", "1000000", False, "synapses"),
        ("units", "4", False, "from the start"),
        ("initial_low", "0.5", False, "from the start"),
        ("temperature", "0.5", False, "has no effect"),
    ]:
        assert words in view.refusal(
            "change", name=name, value=value, from_the_start=from_the_start
        )
    assert "less than or equal to 1" in view.refusal("lesion", name="silence", value="2")
    assert "times" in view.refusal("teach", category="", times="many")
    assert "no glyph" in view.refusal("write", characters="🐴")
    for data in (str(rule), image_file("EPS", Image.new("L", (9, 9)))):
        assert view.refusal("upload", name="x.png", data=data).startswith("x.png is no usable")
    assert "over 8 MB" in view.refusal("upload", name="x.png", data="A" * 11_000_000)
    assert view.refusal("serve")
    assert not (tmp_path / "ran").exists()
    assert view("pause")["branches"] == before["branches"]


OWN = """
from brian2 import NeuronGroup, Synapses
from perceptlab.circuits import Classifier, Wiring

class Own(Classifier):
    def build(self):
        eye = NeuronGroup(self.size**2, "x : 1", name="eye")
        cells = NeuronGroup(self.outputs, "drive : 1\\ntold : 1", name="cells")
        links = Synapses(eye, cells, "w : 1\\ndrive_post = w * x_pre : 1 (summed)", name="links")
        links.connect("i % 7 != j")
        links.run_regularly("w += 0.01 * told_post * (x_pre - w)")
        return Wiring([eye, links, cells], stimulus=eye.x, teacher=cells.told, learned=[links.w],
                      responses={"out": cells.drive, "glow": eye.x})
"""


def test_a_circuit_of_ones_own_gets_its_panels_from_its_wiring(watching, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    own = runpy.run_path(str(tmp_path / "own.py"))["Own"]
    view = watching(Participant(own(size=16), categories=["horse", "ox"]))
    view("write", characters="马")
    shown = view("teach", category="horse", times=5)
    assert titles(shown) == ["Outputs", "Weights: links", "Learning curve", "Response: glow"]
    assert shown["branches"][0]["panels"][0]["lit"] == "horse"
    assert shown["branches"][0]["panels"][1]["tiles"][0]["label"] == "2 of 2 units"
    assert "dynamics" not in shown["parameters"]


def test_the_script_keeps_the_room_of_a_circuit_that_would_follow_its_protocol(watching, tmp_path):
    learner = Participant(Wholes(size=16), categories=["horse", "ox"])
    learner.present(HORSE, "horse")
    view = watching(learner)
    view("write", characters="牛")
    view("teach", category="ox", times=2)
    assert are_same(repeated(view, tmp_path), view.weights())


def test_on_and_off_inputs_are_drawn_as_one_receptive_field(watching):
    assert "Receptive fields" in titles(watching(Participant(Tuned()))("test"))


def test_in_a_notebook_things_show_as_words_and_a_picture():
    named = HORSE.named("<script>")
    learner = Participant(Perceptual(size=16, field=8), categories=["<script>", "ox"])
    for thing, words in (
        (named, "&lt;script&gt;"),
        (masked(named, 20, 60, OX, 100), "from 80 ms"),
        (learner.present(named, "<script>"), "is right"),
        (learner, "perceptual circuit, discrete dynamics"),
    ):
        page = thing._repr_html_()
        assert words in page and "<img" in page and "<script" not in page
    png = base64.b64decode(named._repr_html_().split("base64,")[1].split('"')[0])
    assert np.array_equal(np.asarray(Image.open(io.BytesIO(png))) == 0, HORSE.pixels)


def test_in_a_notebook_results_show_their_first_findings_with_one_figure(tmp_path):
    page = run("three", tmp_path, participants=1, quiet=True)._repr_html_()
    assert page.count("<img") == 1 and 'class="verdict"' in page and "<table" not in page
    assert page.count("<div") == page.count("</div>")
