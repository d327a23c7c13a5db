"""Same-or-different answers."""

import numpy as np
import pytest
from brian2 import NeuronGroup

from perceptlab.circuits import Attractor, CircuitError, Classifier, Perceptual, Wiring
from perceptlab.protocols import Participant, ProtocolError
from perceptlab.stimuli import Stimulus, text

HORSE, OX = text("马"), text("牛")


class Mirror(Classifier):
    size: int = 2
    name_of_response: str = "hidden"

    def build(self):
        cells = NeuronGroup(4, "x : 1", name="cells")
        return Wiring([cells], stimulus=cells.x, responses={self.name_of_response: cells.x})


@pytest.mark.parametrize("circuit", [Perceptual(size=16, field=4), Attractor(rows=16, cols=16)])
def test_other_pictures_seem_more_different_than_the_same_one(circuit):
    observer = Participant(circuit)
    for stimulus in [HORSE, OX] * 20:
        observer.present(stimulus)
    same, different = observer.compare(HORSE, HORSE), observer.compare(HORSE, OX)
    assert same["difference"] == 0 and same.probabilities["same"] > 0.8
    assert different.probabilities["different"] > 0.8
    assert different.probabilities == observer.compare(OX, HORSE).probabilities
    assert len(observer.trials("presented")) == 40


def test_answers_follow_the_difference_in_a_circuit_of_ones_own():
    top, left = Stimulus("top", [[1, 1], [0, 0]]), Stimulus("left", [[1, 0], [1, 0]])
    observer = Participant(Mirror(same_criterion=0.4, same_noise=0.2))
    trials = [observer.compare(top, left) for _ in range(400)]
    expected = 1 / (1 + np.exp(-(0.5 - 0.4) / 0.2))
    assert trials[0].probabilities["different"] == pytest.approx(expected)
    assert np.mean([t.choice == "different" for t in trials]) == pytest.approx(expected, abs=0.08)
    with pytest.raises(CircuitError, match="needs an internal response"):
        Participant(Mirror(name_of_response="out")).compare(top, left)
    with pytest.raises(ProtocolError, match="two stimuli"):
        observer.compare(top, [left])
