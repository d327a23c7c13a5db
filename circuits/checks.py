"""Tests a rule or dynamics against the contract, on circuits small enough to run at once."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from perceptlab.circuits.attractor import Attractor
from perceptlab.circuits.blueprint import Array
from perceptlab.circuits.circuit import Circuit
from perceptlab.circuits.dynamics.contract import Dynamics
from perceptlab.circuits.dynamics.spiking import Spiking
from perceptlab.circuits.engine.interpreted import InterpretedSimulator
from perceptlab.circuits.manipulation import Manipulation
from perceptlab.circuits.network import Network
from perceptlab.circuits.parameters import CircuitError, Parameters
from perceptlab.circuits.perceptual import Perceptual
from perceptlab.circuits.plasticity import Rule, SpikeRule

TRIALS, COMPARED_TRIALS, SIDE = 150, 3, 10


class Finding(NamedTuple):
    requirement: str
    problem: str | None


def _images() -> Array:
    """Four pictures that share their left half."""
    images = np.random.default_rng(0).random((4, SIDE, SIDE)) < 0.3
    images[:, :, : SIDE // 2] = np.random.default_rng(1).random((SIDE, SIDE // 2)) < 0.7
    return images


def _trained(circuit: Circuit, trials: int = TRIALS, **how: type) -> Network:
    rng = np.random.default_rng(2)
    network = Network(circuit, circuit.initial_weights(rng), **how)
    network.train(_images(), rng.integers(4, size=trials))
    return network


def _builds(circuit: Circuit) -> str | None:
    _trained(circuit, 0)
    return None


def _stays_finite(circuit: Circuit) -> str | None:
    for name, weights in _trained(circuit).weights.items():
        if not np.isfinite(weights).all():
            return f"{name} becomes infinite or NaN. Look for a division by an activity of zero."
    return None


def _learns(circuit: Circuit) -> str | None:
    before, after = (_trained(circuit, trials).weights for trials in (0, TRIALS))
    if np.array_equal(before["w_feedforward"], after["w_feedforward"]):
        return (
            f"No weight changed in {TRIALS} trials. `dw` is zero, or only pushes against a bound."
        )
    return None


def _targets_agree(circuit: Circuit) -> str | None:
    default = _trained(circuit, COMPARED_TRIALS).weights
    plain = _trained(circuit, COMPARED_TRIALS, simulator=InterpretedSimulator).weights
    if not all(np.allclose(default[name], plain[name], rtol=0, atol=1e-9) for name in default):
        return "They differ. Draw at most one random number in each piece of code."
    return None


def _keeps_its_promise(rule: Rule, circuit: Circuit) -> str | None:
    network, images = Network(circuit, {}), _images()
    for image, given in enumerate(circuit.encode(images)):
        network.load({})
        network.train(images, np.array([image]))
        grown = network.weights["w_feedforward"].any(axis=1).ravel()
        if grown[given == 0].any() or (grown.any() and rule.prunes == "for good"):
            return "A zero weight grew again, and would be skipped by mistake. Remove `prunes`."
    return None


def _is_healthy(circuit: Circuit) -> str | None:
    network = _trained(circuit)
    if fault := network.fault():
        return f"In learning: {fault}. Scale the equations so that a `current` of 2 to 5 fires."
    network.begin(np.random.default_rng(3))
    network.test(_images())
    return network.fault() and f"In a test: {network.fault()}."


def _activity_in_range(circuit: Circuit) -> str | None:
    _, (recording,) = _trained(circuit, 4).test(_images()[:1], record=["rates"])
    for name, (_, values) in recording.items():
        if name.endswith("_a") and not (0 <= values.min() <= values.max() <= 1):
            return f"{name} ranges from {values.min():.3g} to {values.max():.3g}. Clip it."
    return None


def _can_be_silenced(circuit: Circuit) -> str | None:
    network = _trained(circuit, 4)
    network.begin(np.random.default_rng(3), Manipulation(silence=1))
    _, (recording,) = network.test(_images()[:1], record=["rates"])
    return (
        "Units with `alive` at 0 are still active." if recording["units_a"].values.any() else None
    )


Check = tuple[str, Callable[[], str | None]]


def _rule_checks(rule: Rule) -> Iterator[Check]:
    dynamics = Spiking() if isinstance(rule, SpikeRule) else None
    circuit = Perceptual(size=SIDE, units=4, feedforward=rule).under(dynamics=dynamics)
    yield "its equations build", partial(_builds, circuit)
    yield "weights stay finite", partial(_stays_finite, circuit)
    yield "weights change in learning", partial(_learns, circuit)
    if rule.prunes and rule.low == 0:
        yield "a pruned weight stays at zero", partial(_keeps_its_promise, rule, circuit)
    yield "compiled code and the numpy target agree", partial(_targets_agree, circuit)


def _dynamics_checks(dynamics: Dynamics) -> Iterator[Check]:
    for plain in (Perceptual(size=SIDE, units=4), Attractor(rows=SIDE, cols=SIDE)):
        circuit = plain.under(dynamics=dynamics)
        for requirement, check in (
            ("its equations build", _builds),
            ("activity is neither silent nor runaway", _is_healthy),
            ("activity stays in 0..1", _activity_in_range),
            ("silenced units are silent", _can_be_silenced),
            ("compiled code and the numpy target agree", _targets_agree),
        ):
            yield f"{circuit.kind()}: {requirement}", partial(check, circuit)


def check(kind: type[Parameters]) -> Iterator[Finding]:
    """Stops at the first problem, since later checks would only repeat it."""
    try:
        made = kind()
    except (CircuitError, TypeError) as error:
        yield Finding("it can be made with its defaults", str(error))
        return
    assert isinstance(made, Rule | Dynamics)
    for requirement, run in (
        _rule_checks(made) if isinstance(made, Rule) else _dynamics_checks(made)
    ):
        try:
            problem = run()
        except (CircuitError, KeyError) as error:
            problem = f"It lacks {error}." if isinstance(error, KeyError) else str(error)
        yield Finding(requirement, problem)
        if problem:
            return
