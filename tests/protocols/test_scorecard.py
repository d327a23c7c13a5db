"""`score`: what it says of circuits that learn, that do not, and that cannot be run."""

import numpy as np
import pytest
from brian2 import NeuronGroup, Synapses

from perceptlab.circuits import Classifier, PixelMemory, Wiring
from perceptlab.protocols import (
    Effect,
    Protocol,
    ProtocolError,
    Results,
    Test,
    Train,
    rebuild_report,
    run,
)
from perceptlab.protocols.cohorts.loading import BUILT_IN, load_protocol
from perceptlab.protocols.cohorts.scorecards import score
from perceptlab.stimuli import text

BENCHMARKS = [p for p in map(load_protocol, BUILT_IN) if any(e.numbers for e in p.effects)]
QUICK = {"participants": 2, "jobs": 1, "quiet": True}


class Fixed(Classifier):
    """Random weights that never change."""

    def build(self):
        retina = NeuronGroup(self.size**2, "x : 1")
        cells = NeuronGroup(self.outputs, "out : 1\nteacher : 1")
        links = Synapses(retina, cells, "w : 1\nout_post = w * x_pre : 1 (summed)")
        links.connect()
        ports = {"teacher": cells.teacher, "responses": {"out": cells.out}, "learned": [links.w]}
        return Wiring([retina, cells, links], stimulus=retina.x, **ports)

    def initial_weights(self, rng):
        return {"w_links": rng.random((self.outputs, self.size**2))}


class Echo(PixelMemory):
    """It gives back its cue."""

    def build(self):
        units = NeuronGroup(self.rows * self.cols, "x : 1")
        recurrent = Synapses(units, units, "w : 1")
        recurrent.connect(j="i")
        ports = {"responses": {"units": units.x}, "learned": [recurrent.w]}
        return Wiring([units, recurrent], stimulus=units.x, **ports)


def letters(holds=lambda participant: participant.trials("test")[0].choice == "horse"):
    shown, labels = [text(each) for each in "马牛"], ["horse", "ox"]
    protocol = Protocol("<letters>", Fixed(size=16))
    learning = Train("learning", shown, categories=labels, cycles=5)
    protocol.condition("main", [learning, Test("test", shown, categories=labels)])
    protocol.effects = [Effect("horse", "=A <b>pilot", holds=holds, words="It knows the horse.")]
    return protocol


def test_the_papers_circuit_gets_the_counts_of_a_run_with_its_failures(tmp_path):
    card = score("perceptual", tmp_path / "card", protocols=["infant", "horse"], **QUICK)
    assert list(card.effects)[:7] == ["effect", "model", "passed", "n", "verdict", "sse", "r"]
    rows = card.effects.set_index("effect")
    claims = run("infant", tmp_path / "run", conditions="pacman", **QUICK).claims
    papers = claims[~claims["claim"].isin(["context-decides", "preference-flips"])]
    assert list(rows["passed"]["infant/" + papers["claim"]]) == list(papers["passed"])
    assert set(rows["verdict"][["infant/pacman-after", "infant/continuity-stored"]]) == {
        "holds",
        "fails",
    }
    assert rows["result"]["infant/continuity-stored"].startswith("0 of ")
    assert rows["verdict"]["horse/recall"] == "cannot be run"
    assert "recalls a picture" in rows["reason"]["horse/recall"]
    assert all(effect in card.report.read_text("utf-8") for effect in rows.index)


@pytest.mark.parametrize(("circuit", "protocol"), [(Fixed(), "categories"), (Echo(), "three")])
def test_a_circuit_that_learns_nothing_shows_nothing(circuit, protocol, tmp_path):
    verdicts = set(score(circuit, tmp_path, protocols=protocol, **QUICK).effects["verdict"])
    assert verdicts - {"cannot be run"} == {"fails"}


@pytest.mark.parametrize("protocol", BENCHMARKS, ids=lambda protocol: protocol.name)
def test_people_show_each_effect_in_their_figures_and_guessing_does_not(protocol):
    for effect in (effect for effect in protocol.effects if effect.numbers):
        figures = {name: np.array(values) for name, values in protocol.human.figures.items()}
        flat = {name: np.full(len(values), 0.5) for name, values in figures.items()}
        assert effect.holds(*effect.numbers(figures).values())
        assert not effect.holds(*effect.numbers(flat).values())


def test_a_scorecard_resumes_and_keeps_to_its_own_files(tmp_path):
    card = score("exemplar,alcove", tmp_path, protocols=letters(), **QUICK)
    assert card.effects[["model", "passed"]].values.tolist() == [["exemplar", 2], ["alcove", 2]]
    assert card.effects["source"][0].startswith("'=") and "<b>pilot" not in card.report.read_text()
    more = score("exemplar,alcove", tmp_path, protocols=letters(), **QUICK | {"participants": 3})
    assert list(more.effects["n"]) == [3, 3]
    (folder,) = tmp_path.glob("alcove-*")
    assert Results(folder).descriptions["main"]["files"] == ["The alcove model gets the pixels."]
    with pytest.raises(ProtocolError, match="scorecard"):
        rebuild_report(tmp_path)
    with pytest.raises(ProtocolError, match="force"):
        score("prototype", tmp_path, protocols=letters(), **QUICK)
    (tmp_path / "scorecard.csv").write_text("mine")
    with pytest.raises(ProtocolError, match="has changed"):
        score("prototype", tmp_path, protocols=letters(), force=True, **QUICK)
    assert (tmp_path / "scorecard.csv").read_text() == "mine"


def test_a_crash_is_an_error_and_a_mistyped_setting_stops_it(tmp_path):
    card = score("exemplar", tmp_path / "a", protocols=letters(lambda _: 1 / 0), **QUICK)
    assert list(card.effects["verdict"]) == ["error"]
    with pytest.raises(ProtocolError, match="Did you mean 'power'"):
        score("exemplar", tmp_path / "b", protocols=letters(), settings={"powre": 2}, **QUICK)


def test_the_attractors_with_labels_take_colour_or_say_why_not(tmp_path):
    circuits = ["parts-to-concepts", "pixels-to-concepts"]
    card = score(circuits, tmp_path, protocols=["five-four"], participants=1, jobs=1, quiet=True)
    parts, pixels = card.effects.itertuples()
    assert parts.n == 1 and "takes no colour" in pixels.reason
