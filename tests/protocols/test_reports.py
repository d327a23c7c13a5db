"""Whole runs with their figures."""

import base64
import html
import io
import json
import re
import shlex
import shutil
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from brian2 import NeuronGroup, Synapses
from fontTools.ttLib import TTFont
from matplotlib.figure import Figure
from PIL import Image

from perceptlab import circuits
from perceptlab.circuits import CircuitError, Oja, Perceptual
from perceptlab.circuits.extensions import Tuned
from perceptlab.protocols import (
    Protocol,
    Test,
    Train,
    TrialList,
    figures,
    load_participant,
    rebuild_report,
    run,
)
from perceptlab.protocols.results.statistics import verdict, wilson
from perceptlab.stimuli import circle, line

COLUMNS = "protocol condition reading dynamics claim passed n ci_low ci_high verdict"


def figures_of(folder):
    page = (folder / "report.html").read_text("utf-8")
    assert "is missing" not in page and not re.search(r'(src|href)="(?!data:|#)', page)
    names = {path.stem for path in folder.glob("figures/*.png")}
    assert names == {path.stem for path in folder.glob("figures/*.svg")}
    for name in names:
        with Image.open(folder / "figures" / f"{name}.png") as image:
            assert image.convert("L").getextrema()[0] < 100 and f'alt="{name}"' in page
        assert ElementTree.parse(folder / "figures" / f"{name}.svg").getroot().tag.endswith("svg")
    return names


def text_of(folder, start, end):
    page = (folder / "report.html").read_text("utf-8").partition(start)[2].partition(end)[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def commands_in(folder):
    page = (folder / "report.html").read_text("utf-8")
    return [html.unescape(each) for each in re.findall(r'<pre class="command">(.*?)</pre>', page)]


def slider_of(folder):
    """The first one's labels, and the frames of its first panel as ink."""
    page = (folder / "report.html").read_text("utf-8")
    labels = json.loads(html.unescape(re.search(r'data-labels="(.*?)"', page)[1]))
    png = base64.b64decode(re.search(r'<image [^>]*base64,(.*?)"', page)[1])
    with Image.open(io.BytesIO(png)) as image:
        ink = 1 - np.asarray(image.convert("L")) / 255
    return labels, ink.reshape(len(labels), -1, ink.shape[1])[:, :-1]


def assert_same_results(one, other):
    files = sorted(path.relative_to(one) for path in one.rglob("*.nc"))
    assert files and files == sorted(path.relative_to(other) for path in other.rglob("*.nc"))
    for name in files:
        xr.testing.assert_equal(xr.load_dataset(one / name), xr.load_dataset(other / name))


def test_replicate(perceptlab, tmp_path):
    ran = perceptlab(
        "replicate", "--participants", 2, "--keep", 1, "--jobs", 1, "--reading", "completed"
    )
    folder = tmp_path / "results" / "replication"
    claims = pd.read_csv(folder / "claims.csv")
    assert ran.status == 0 and list(claims) == COLUMNS.split()
    assert set(claims["protocol"]) == {"infant", "categories", "horse", "three", "addition"}
    lines, said = ran.out.splitlines(), " ".join(ran.out.split())
    assert len(lines) < 24 and max(map(len, lines)) <= 80 and lines[-1].endswith("report.html")
    assert "9 of the paper's 11 claims hold under the completed reading" in said
    assert 'Does not reproduce: "Horizontal weights bind the circle\'s arcs" (0 of 2)' in said
    assert "even 2 of 2 could mean as little as 34%" in said and "literal" not in said
    assert figures_of(folder / "infant-completed") >= {"percepts", "specialising", "measures"}
    assert figures_of(folder / "categories-completed") >= {"error", "detectors", "output-weights"}
    assert figures_of(folder / "horse") >= {"weights", "settling", "pruning", "basin", "encoding"}
    page = (folder / "report.html").read_text("utf-8")
    first_screen = page[: page.index("<nav")]
    assert re.findall(r'<img alt="(.*?)"', first_screen) == ["flip", "abstraction"]
    assert "<table" not in first_screen and all(name in page for name in claims["claim"])
    assert all(f'id="{each}"' in page for each in re.findall(r'href="#(.*?)"', page))
    assert commands_in(folder) == [
        "perceptlab replicate --keep 1 --participants 2 --reading completed --seed 0"
    ]
    font = TTFont(io.BytesIO(base64.b64decode(re.search(r"font/otf;base64,(.*?)\)", page)[1])))
    assert set(map(chr, font.getBestCmap())) == set(re.findall("[\u2e80-\uffef]", page)) != set()
    assert font["name"].getDebugName(0) and font["name"].getDebugName(13)  # copyright and licence


def test_many_concepts(tmp_path):
    options = {
        "participants": 1,
        "seed": 77,
        "jobs": 1,
        "quiet": True,
        "settings": {"nouns": "春夏秋冬东南西北"},
    }
    claims = run(
        "many-concepts", tmp_path, conditions=["main", "sequential", "hopfield"], **options
    ).claims
    assert list(claims["passed"]) == [1, 1, 0]
    assert figures_of(tmp_path) >= {"capacity", "settling"}


def test_parts_to_concepts(tmp_path):
    options = {
        "participants": 2,
        "seed": 77,
        "jobs": 1,
        "quiet": True,
        "settings": {"glyphs": "春夏秋冬东南西北左右"},
    }
    results = run("parts-to-concepts", tmp_path, **options)
    assert list(results.claims["passed"]) == [2, 2, 0]
    means = results.measures.groupby(["measure", "condition"])["value"].mean()
    overlap = means["its percept's overlap with the whole"]
    assert overlap["main"] > overlap["no-feedback"] + 0.1
    assert means["accuracy on unseen samples"]["digits"] > 0.7
    assert "completion" in figures_of(tmp_path)


def test_spiking_runs_get_rasters_and_dynamics_stand_side_by_side(perceptlab, tmp_path):
    ran = perceptlab(
        "run",
        "three",
        "--dynamics",
        "discrete,spiking",
        "--participants",
        1,
        "--jobs",
        1,
        "--out",
        "both",
    )
    assert re.search(r"main +discrete +spiking", ran.out)
    assert "recordings" in figures_of(tmp_path / "both" / "dynamics=spiking")
    assert "departs from the papers" in (tmp_path / "both" / "report.html").read_text("utf-8")


class Plain(circuits.Classifier):
    """Its weights have the usual name, and are no pictures of receptive fields."""

    def build(self):
        eye = NeuronGroup(self.size**2, "x : 1", name="eye")
        cells = NeuronGroup(self.outputs, "drive : 1\ntold : 1", name="cells")
        model = "w : 1\ndrive_post = w * x_pre : 1 (summed)"
        links = Synapses(eye, cells, model, name="feedforward")
        links.connect()
        links.run_regularly("w += 0.1 * told_post * (x_pre - w)")
        ports = {"stimulus": eye.x, "teacher": cells.told, "responses": {"out": cells.drive}}
        return circuits.Wiring([eye, links, cells], learned=[links.w], **ports)


@pytest.mark.parametrize(
    ("circuit", "has_fields"), [(Tuned(size=15, field=5), True), (Plain(size=15), False)]
)
def test_only_units_with_fields_are_drawn_as_such(circuit, has_fields, tmp_path):
    shapes = [circle((7, 7), radius).draw(str(radius), 15) for radius in (3, 6)]
    protocol = Protocol("x", circuit)
    protocol.condition("main", [Train("study", shapes, categories="ab", cycles=3)])
    protocol.show(figures.unit_weights, figures.detectors)
    run(protocol, tmp_path, participants=1, jobs=1, quiet=True)
    assert (figures_of(tmp_path) >= {"unit-weights", "detectors"}) == has_fields


@pytest.mark.usefixtures("no_figures")
def test_each_curve_of_accuracy_stands_over_its_own_blocks(tmp_path):
    shapes = [circle((7, 7), radius).draw(str(radius), 15) for radius in (3, 6)]
    protocol = Protocol("x", Perceptual())
    for name, repeats in {"short": 8, "also short": 8, "long": 50}.items():
        protocol.condition(name, [TrialList("study", shapes, categories="ab", repeats=repeats)])
    figure = Figure()
    with closing(run(protocol, tmp_path, participants=1, jobs=1, quiet=True)) as results:
        figures.accuracy.draw(results, figure)
    first_blocks = {
        curve.get_text(): axes.get_xticklabels()[0].get_text()
        for axes in figure.axes
        for curve in axes.get_legend().get_texts()
    }
    assert first_blocks == {
        "short": "1-8\nstudy",
        "also short": "1-8\nstudy",
        "long": "1-10\nstudy",
    }


HOSTILE = ["=1+1 <script>$x^$", '../_a"); 马 [/b]']


def test_names_stay_text_and_a_report_needs_only_the_saved_files(tmp_path, capsys):
    shapes = [
        circle((4.5, 4.5), 4).draw(HOSTILE[0], 16),
        line((0, 0), (15, 0)).draw(HOSTILE[1], 16),
    ]
    protocol = Protocol(HOSTILE[0], Perceptual(size=16, field=8, units=4))
    for name in HOSTILE:
        protocol.condition(
            name, [Train(name, shapes, categories=HOSTILE, cycles=5), Test("-t", shapes)]
        )
        protocol.claim(name, name)(lambda participant: True)
        protocol.measure(name)(lambda participant: participant.index)
        protocol.figure(name, name)(lambda results, figure: figure.gca().set_title(HOSTILE[0]))
    protocol.figure("broken", "")(lambda results, figure: 1 / 0)
    out = run(protocol, tmp_path / "deep" / "out 马", participants=2, jobs=1).folder

    assert all(name in capsys.readouterr().out for name in HOSTILE[1:])
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out 马"]
    page = (out / "report.html").read_text("utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page and "ZeroDivisionError" in page
    assert slider_of(out)[0][-1] == f"{HOSTILE[0]}: trial 10 of 10"
    for table in out.glob("*.csv"):
        cells = pd.read_csv(table, header=None, dtype=str).stack()
        assert not cells.str.match(r"[=@]|[-+][a-z]").any(), table

    moved = shutil.move(out, tmp_path / "moved")
    tables = {table.name: table.read_bytes() for table in moved.glob("*.csv")}
    for name in (*tables, "report.html", "figures/stimuli.png"):
        (moved / name).unlink()
    rebuild_report(moved, quiet=True)
    assert tables == {table.name: table.read_bytes() for table in moved.glob("*.csv")}
    assert (moved / "report.html").read_text("utf-8").count("<img") == page.count("<img") == 4


QUICK = {"participants": 2, "jobs": 1, "quiet": True}
SMALL = "--participants", 2, "--jobs", 1


def test_a_logarithmic_axis_of_a_users_figure_shows_plain_numbers(tmp_path):
    protocol = Protocol("x", Perceptual())
    protocol.condition("main", [Train("t", [circle((7, 7), 4).draw("circle", 15)], cycles=1)])
    protocol.figure("own", "Own.")(lambda _, figure: figure.gca().loglog([0.01, 100], [2, 5]))
    run(protocol, tmp_path, **QUICK)
    drawn = (tmp_path / "figures" / "own.svg").read_text("utf-8")
    assert "mathdefault" not in drawn and "<!-- 0.01 -->" in drawn and "<!-- 3 -->" in drawn


def test_control_characters_reach_neither_the_terminal_nor_a_figure(tmp_path, capsys):
    name = "red\x1b[31m"
    protocol = Protocol("x", Perceptual(), title=name)
    protocol.condition(name, [Train(name, [circle((7, 7), 4).draw(name, 15)], cycles=2)])
    protocol.claim(name, name)(lambda participant: True)
    run(protocol, tmp_path, participants=1, jobs=1)
    said = capsys.readouterr().out
    assert "red" in said and "\x1b" not in said and figures_of(tmp_path) == {"stimuli"}


@pytest.mark.usefixtures("no_figures")
def test_a_claim_that_fails_is_not_stated_as_a_finding(tmp_path):
    settings = {"familiarisation.cycles": 0}
    run("infant", tmp_path, conditions="pacman", settings=settings, **QUICK)
    found = text_of(tmp_path, "<h1>", "<nav")
    assert "first seen as a circle (2 of 2)." in found and "3 of the paper's 6 claims" in found
    assert 'Does not reproduce: "The same figure is then seen as a pacman" (0 of 2)' in found
    assert "pacman (" not in found and "You set familiarisation.cycles" in found


@pytest.mark.usefixtures("no_figures")
def test_one_screen_holds_however_much_there_is_to_say(tmp_path, capsys):
    protocol = Protocol("many", Perceptual())
    for number in range(30):
        protocol.condition(f"c{number}", [Test("test", [circle((7, 7), 4).draw("a", 15)])])
        protocol.claim(f"n{number}", f"Claim {number} " + "goes on " * 9)(lambda p: p.index > 0)
        protocol.measure(f"m{number}")(lambda participant: participant.index)
    run(protocol, tmp_path, participants=2, jobs=1)
    *lines, path = capsys.readouterr().out.splitlines()
    assert len(lines) < 23 and max(map(len, lines)) <= 80 and path.startswith("Report: ")
    assert "0 of 30 claims hold." in lines


@pytest.mark.usefixtures("no_figures")
def test_the_slider_shows_pruning_and_outlasts_a_larger_cohort(tmp_path):
    data = run("three", tmp_path, **QUICK | {"participants": 1}).first.load()
    labels, frames = slider_of(tmp_path)
    left = np.count_nonzero(data["w_recurrent"][0, -1])
    assert len(labels) > 20 and labels[0] == "learning: trial 0 of 150; 261,632 connections"
    assert labels[-1] == f"learning: trial 150 of 150; {left:,} connections"
    assert (frames[0] > 0.5).all() and ((frames[-1] > 0.5) == (data["concept"][0, 0] > 0)).all()
    data.close()
    run("three", tmp_path, **QUICK)
    assert slider_of(tmp_path)[0] == labels


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("options", [{"settings": {"retinal_noise": 0.1}}, {"dynamics": "spiking"}])
def test_filming_changes_no_bit(options, tmp_path, monkeypatch):
    shapes = [circle((7, 7), radius).draw(str(radius), 15) for radius in (3, 6)]
    protocol = Protocol("x", Perceptual())
    protocol.condition("main", [Train("learning", shapes, categories=["a", "b"], cycles=10)])
    run(protocol, tmp_path / "filmed", **QUICK | options)
    monkeypatch.setattr("perceptlab.protocols.design.participant.Film", lambda *_: None)
    run(protocol, tmp_path / "plain", **QUICK | options)
    assert_same_results(tmp_path / "filmed", tmp_path / "plain")
    (many, filmed), (few, plain) = (slider_of(tmp_path / name) for name in ("filmed", "plain"))
    assert len(many) > 10 and few == [many[0], many[-1]]
    np.testing.assert_allclose(filmed[[0, -1]], plain, atol=0.07)


@pytest.mark.usefixtures("no_figures")
def test_the_methods_say_what_ran(tmp_path):
    settings = {"horizontal": "oja", "eta": 0.25, "learning.cycles": 3, "test.silence": 0.5}
    options = {"conditions": ["ab-cd", "ab-cd-4x4"], "reading": "literal", "seed": 9}
    run("categories", tmp_path, settings=settings, **QUICK | options)
    said = text_of(tmp_path, 'id="methods"', "</section>")
    for words in (
        "2 participants per condition (seed 9)",
        f"NumPy {np.__version__}",
        "feedforward weights by the paper's rule (rate = 0.1, loser_rate = 0.001)",
        "horizontal weights by the oja rule, in place of the paper's",
        "literal reading we used initial weights from 0 to 1, a winner in a blank field",
        "defaults in eta = 0.25",
        "learning (12 trials) and test (4 trials without learning, silence = 0.5)",
        "had field = 4",
        "Gerganov, A.",
    ):
        assert words in said
    assert "Chen" not in said and "selected because" not in said


def methods_on(circuit, folder, phase=Test):
    protocol, shown = Protocol("x", circuit), [circle((7, 7), 4).draw("a", 15)]
    protocol.condition("main", [Train("study", shown, cycles=2), phase("test", shown)])
    protocol.claim("one", "One", source="paper")(lambda participant: True)
    protocol.claim("two", "Two", source="paper")(lambda participant: True)
    run(protocol, folder, **QUICK)
    return text_of(folder, "<h1>", "<nav") + text_of(folder, 'id="methods"', "To repeat it")


@pytest.mark.usefixtures("no_figures")
def test_empty_subclasses_are_described_as_what_they_are(tmp_path):
    class Mine(Perceptual):
        eta: float = 0.25

    class Same(circuits.Hebb): ...

    class Steps(circuits.Discrete): ...

    class Quiz(Test): ...

    rule = Perceptual().horizontal
    mine = Mine(horizontal=Same(**dict(rule)), dynamics=Steps())
    said = methods_on(mine, tmp_path / "mine", Quiz)
    usual = methods_on(Perceptual(eta=0.25), tmp_path / "usual")
    assert said == usual.replace("discrete dynamics", "steps dynamics")
    assert "model of Gerganov" in said and "(1 trial without learning)" in said


@pytest.mark.usefixtures("no_figures")
def test_a_users_class_does_not_pass_for_the_built_in_one_of_its_name(tmp_path):
    class Perceptual(circuits.Perceptual):
        def initial_weights(self, rng):
            return {name: 0 * w for name, w in super().initial_weights(rng).items()}

    class Hebb(circuits.Rule):
        equation = "dw = 0.01 * a_post"

    said = methods_on(Perceptual(), tmp_path / "circuit")
    assert "a circuit of our own (perceptual)" in said and "on another circuit" in said
    assert "Gerganov" not in said and "reading" not in said
    said = methods_on(circuits.Perceptual(horizontal=Hebb()), tmp_path / "rule")
    assert "horizontal weights by a rule of our own, hebb, in place of the paper's" in said
    for folder, own in (("circuit", Perceptual), ("rule", Hebb)):
        with pytest.raises(CircuitError, match="is not built in"):
            load_participant(tmp_path / folder / "main.nc")
        circuit = load_participant(tmp_path / folder / "main.nc", using=[own]).circuit
        assert own in (type(circuit), type(circuit.horizontal))


SCRIPT = """
from perceptlab.circuits import Perceptual, Rule
from perceptlab.protocols import Protocol, Train
from perceptlab.stimuli import circle

class Slow(Rule):
    equation = "dw = 0.01 * a_post * (a_pre - w)"

protocol = Protocol("mine", Perceptual(), parameters={"name": "a"})
protocol.condition("a b", lambda s: [Train("x", [circle((7, 7), 4).draw(s["name"], 15)], cycles=3)])
protocol.condition("unused", [])
"""


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    "words",
    [
        "run categories --condition ac-bd --seed 4 --keep 1 --set 'eta=uniform(0, 0.2)'",
        "run 'my own.py' --condition 'a b' --set \"name=it's $x\" --set 'feedforward=my own.py'",
        "sweep categories --reading gated --condition ab-cd --vary eta=0,1 --set units=5",
        "concept --probe=-q --set learning.draws=9 -- -x -y",
    ],
)
def test_the_command_repeats_the_run(words, perceptlab):
    Path("my own.py").write_text(SCRIPT)
    verb, *rest = shlex.split(words)
    assert perceptlab(verb, *SMALL, "--out", "first", *rest).status == 0
    shutil.move("first", "moved")
    Path("moved/report.html").unlink()
    rebuild_report("moved", quiet=True)
    ((_, verb, *rest),) = map(shlex.split, commands_in(Path("moved")))
    assert perceptlab(verb, "--jobs", 1, "--out", "again", *rest).status == 0
    assert_same_results(Path("moved"), Path("again"))


@pytest.mark.usefixtures("no_figures")
def test_commands_repeat_a_folder_that_python_filled_in_two_steps(perceptlab):
    options = QUICK | {"settings": {"eta": np.float32(0.1), "output.low": None, "blank_wins": True}}
    run("categories", "first", conditions="ab-cd", **options)
    run("categories", "first", conditions="ac-bd", **options | {"participants": 1})
    for command in commands_in(Path("first")):
        assert perceptlab(*shlex.split(command)[1:], "--jobs", 1, "--out", "again").status == 0
    assert_same_results(Path("first"), Path("again"))


@pytest.mark.usefixtures("no_figures")
def test_no_command_is_given_for_python_objects(tmp_path):
    run("categories", tmp_path, conditions="ab-cd", settings={"horizontal": Oja()}, **QUICK)
    assert not commands_in(tmp_path)
    assert "the value of horizontal came from Python" in text_of(tmp_path, "To repeat", "</section")


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("name", ["format-1", "format-1-sweep"])
def test_files_of_format_1_get_methods_a_slider_and_a_command(name, perceptlab):
    old = shutil.copytree(Path(__file__).with_name(name), Path("old"))
    rebuild_report(old, quiet=True)
    assert "with perceptlab 0.1.0" in text_of(old, 'id="methods"', "</section>")
    assert name.endswith("sweep") or len(slider_of(old)[0]) == 2
    (command,) = commands_in(old)
    assert perceptlab(*shlex.split(command)[1:], "--jobs", 1, "--out", "again").status == 0
    (was,), (now,) = (map(xr.load_dataset, Path(n).rglob("*.nc")) for n in ("old", "again"))
    xr.testing.assert_allclose(was["w_output"], now["w_output"])


def test_wilson_intervals_and_verdicts():
    assert wilson(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert wilson(0, 30) == pytest.approx((0, 0.1135), abs=1e-4)
    cases = (8, 10, 0), (2, 10, 0), (5, 10, 0), (2, 2, 8), (0, 0, 3)
    assert [verdict(*case) for case in cases] == ["holds", "fails", "mixed", "mixed", "not scored"]


def test_the_report_says_how_near_a_failed_recall_came(perceptlab):
    # Some pixels then have too few synapses to reach the threshold.
    sparse = "--set", "recurrent_synapses.density=0.5", "--set", "theta=14"
    ran = perceptlab("run", "three", "--participants", 1, "--jobs", 1, *sparse)
    said = " ".join(ran.out.split())
    near = re.search(r"failed had on average ([\d.]+) of the concept's 39 pixels", said)
    assert near and 0 < float(near[1]) < 39, said
