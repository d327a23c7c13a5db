"""Tests a rule, dynamics or circuit against the contract, at a size that runs at once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar
from unittest.mock import patch

import brian2
import numpy as np
from brian2.codegen.generators.numpy_generator import NumpyCodeGenerator
from brian2.utils.logger import catch_logs

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.attractor import Attractor
from perceptlab.circuits.circuit import Circuit, Classifier
from perceptlab.circuits.connections import Connections
from perceptlab.circuits.dynamics.contract import Dynamics, needs_of
from perceptlab.circuits.dynamics.cortical import Cortical
from perceptlab.circuits.dynamics.spiking import Spiking
from perceptlab.circuits.engine.runtime import drawing_from
from perceptlab.circuits.engine.simulator import Draws, own_arrays, value_of
from perceptlab.circuits.manipulation import Manipulation
from perceptlab.circuits.parameters import CircuitError, Parameters
from perceptlab.circuits.pasting.adaptation import Adaptation, Site
from perceptlab.circuits.pasting.projection import Projection
from perceptlab.circuits.pasting.replay import RuleReplay, cell_difference, first_difference
from perceptlab.circuits.pasting.rule_text import RuleText
from perceptlab.circuits.pasting.wording import cell_adaptations, rule_adaptations
from perceptlab.circuits.perceptual import Perceptual
from perceptlab.circuits.plasticity import Rule
from perceptlab.circuits.roles import role_of
from perceptlab.circuits.running.build import explaining_errors
from perceptlab.circuits.running.learner import Learner
from perceptlab.circuits.running.machine import machine_for
from perceptlab.circuits.scope import fresh_brian2, never_in_a_users_network
from perceptlab.circuits.wiring import Wiring

TRIALS, COMPARED_TRIALS, SIDE = 150, 2, 10


class Finding(NamedTuple):
    requirement: str
    problem: str | None
    is_adaptation: bool = False  # which is only said, and cannot fail


def _lessons(circuit: Circuit) -> tuple[Array, Array]:
    """Four pictures that share their left half, and their categories if there are outputs."""
    (rows, cols), outputs = circuit.shape, getattr(circuit, "outputs", 0)
    images = np.random.default_rng(0).random((4, rows, cols)) < 0.3
    images[:, :, : cols // 2] = np.random.default_rng(1).random((rows, cols // 2)) < 0.7
    return images, np.arange(4)[:, None] % max(outputs, 1) == np.arange(outputs)


def _trained(circuit: Circuit, trials: int = TRIALS, taught: bool = True) -> Learner:
    rng, (images, teachers) = np.random.default_rng(0), _lessons(circuit)
    learner = Learner(circuit, circuit.initial_weights(rng))
    learner.begin(np.random.default_rng(1)).train(images, np.arange(trials) % 4, teachers & taught)
    return learner


def _builds(circuit: Circuit) -> str | None:
    _trained(circuit, 0).test(_lessons(circuit)[0][:1])
    return None


def _stays_finite(circuit: Circuit) -> str | None:
    fault = _trained(circuit).fault() or ""
    if "numerical" in fault:
        return f"{fault.partition(', ')[2]}. Look for a division by zero, or too long a time step."
    return None


def _learns(circuit: Circuit, names: str = "") -> str | None:
    before, after = (_trained(circuit, trials).weights for trials in (0, TRIALS))
    if all(np.array_equal(before[name], after[name]) for name in names.split() or before):
        return f"No weight changed in {TRIALS} trials. The change is zero, or hits a bound."
    return None


def _in_stock_brian2(circuit: Circuit, trials: int, images: Array, teachers: Array) -> Wiring:
    draws = Draws(np.random.PCG64(np.random.default_rng(1).integers(2**63)))
    stock, inputs = circuit.to_brian2(), circuit.encode(images).reshape(4, circuit.glimpses, -1)
    network = brian2.Network(*stock)
    for trial in np.arange(trials) % 4:
        for glimpse in inputs[trial]:
            stock.stimulus.array[:] = glimpse * stock.ink
            if stock.teacher and teachers.size:
                stock.teacher.array[:] = teachers[trial]
            for period in stock.training:
                with drawing_from(draws):
                    network.run(stock.enter(period, taught=teachers.size > 0), namespace={})
    return stock


def _states(wiring: Wiring) -> dict[str, Array]:
    arrays = ((name, v) for name, group in wiring.groups.items() for v in own_arrays(group))
    return {f"{name}.{v.name}": value_of(v).copy() for name, v in arrays if v.name[0] != "_"}


def differs_from_brian2(circuit: Circuit, trials: int = COMPARED_TRIALS) -> str | None:
    """Learning trials on the engine, against the same in stock Brian2's `Network.run`."""
    images, teachers = _lessons(circuit)
    if machine_for(circuit).wiring.rewarded:  # choosing is no part of the network
        teachers = teachers[:, :0]
    if machine_for(circuit).moments is not None:  # it reads `t`, which Brian2 never turns back
        trials = 1
    ours = _states(_trained(circuit, trials, taught=teachers.size > 0).machine.wiring)
    calibrated = circuit.calibration(_trained(circuit, 0).weights)
    # Where order matters, Brian2's compiled targets take synapses in turn, as the engine does.
    for is_vectorised in (True, False):
        switch = patch.object(NumpyCodeGenerator, "_use_ufunc_at_vectorisation", is_vectorised)
        with fresh_brian2(), np.errstate(all="ignore"), catch_logs(), switch:
            stock = _states(_in_stock_brian2(circuit, trials, images, teachers))
        stock = {name: stock[name] for name in stock if name.partition(".")[2] not in calibrated}
        name = first_difference(ours, stock)
        if not name:
            return None
    return (
        f"{name} differs. Brian2's own targets differ too where the result depends on the order of "
        "random draws within one line."
    )


def _keeps_its_promise(rule: Rule, circuit: Circuit) -> str | None:
    images, _ = _lessons(circuit)
    for image, given in enumerate(circuit.encode(images)):
        learner = Learner(circuit, {})
        learner.train(images, np.array([image]))
        grown = learner.weights["w_feedforward"].any(axis=1).ravel()
        if grown[given == 0].any() or (grown.any() and rule.prunes == "for good"):
            return "A zero weight grew again, and would be skipped by mistake. Remove `prunes`."
    return None


def _is_healthy(circuit: Circuit) -> str | None:
    learner = _trained(circuit)
    fault = learner.fault()
    if fault:
        if getattr(circuit.dynamics, "input", None):
            return f"In learning: {fault}. The cell may burst, or answer too slowly."
        return f"In learning: {fault}. Scale the equations so that a `current` of 2 to 5 fires."
    learner.begin(np.random.default_rng(3)).test(_lessons(circuit)[0])
    return learner.fault() and f"In a test: {learner.fault()}."


def _activities(circuit: Circuit, manipulation: Manipulation | None = None) -> dict[str, Array]:
    learner = _trained(circuit, 4).begin(np.random.default_rng(3), manipulation)
    recording = learner.record(_lessons(circuit)[0][0], ["rates"])
    return {name: trace.values for name, trace in recording.items() if name.endswith("_a")}


def _activity_in_range(circuit: Circuit) -> str | None:
    for name, values in _activities(circuit).items():
        if not 0 <= values.min() <= values.max() <= 1:
            return f"{name} ranges from {values.min():.3g} to {values.max():.3g}. Clip it."
    return None


def _can_be_silenced(circuit: Circuit) -> str | None:
    is_active = _activities(circuit, Manipulation(silence=1))["units_a"].any()
    return "Units with `alive` at 0 are still active." if is_active else None


Check = tuple[str, Callable[[], str | None]]
Kind = TypeVar("Kind", bound=Circuit)
BUILDS = "its equations build"
SERVES = "it fires steadily over a range of input"
AGREES = "the engine runs the circuit as stock Brian2 does"
AS_WRITTEN = "it learns and transmits as your text does in stock Brian2"


def _first_that_passes(attempt: Callable[[Circuit], object], circuits: Sequence[Kind]) -> Kind:
    """If none does it is the first, whose error is then the one to report."""
    for circuit in circuits:
        with suppress(CircuitError):
            attempt(circuit)
            return circuit
    return circuits[0]


def _circuit_for(rule: Rule, beside: Sequence[type[Parameters]]) -> Perceptual:
    """A small circuit, under the first dynamics whose cells have all that the rule uses."""
    plain = Perceptual(size=SIDE, units=4, feedforward=rule, outputs=2 * rule.reads("reward"))
    needs = needs_of((rule, Connections()))
    if not rule.needs_spikes and not needs:
        return plain.under()
    cells = [Cortical()] if "trace" in needs else [Spiking(), Spiking(threshold_step=0.001)]
    for kind in beside:
        with suppress(CircuitError, TypeError):  # its own check reports that
            cells += [kind()] if issubclass(kind, Spiking) else []
    return _first_that_passes(_builds, [plain.under(dynamics=own) for own in (*cells, Cortical())])


def adaptation_of(rule: Rule, dynamics: Dynamics) -> Adaptation:
    """The rule as it is fitted to the feed-forward synapses under these dynamics."""
    needs = needs_of((rule, Connections()))
    with fresh_brian2(float(dynamics.cluster_timing().step)), never_in_a_users_network():
        cells = {"pre": dynamics.retina(1), "post": dynamics.layer("units", 1, 1, needs=needs)}
        site = Site(cells, "feedforward", dynamics.driving())
        projection = Projection([rule], site, Connections())
    return projection.rules[0]


def _rule_checks(rule: Rule, beside: Sequence[type[Parameters]]) -> Iterator[Check | str]:
    circuit = _circuit_for(rule, beside)
    yield f"{BUILDS}, under {circuit.dynamics.kind()} dynamics", partial(_builds, circuit)
    if rule.needs_spikes:
        adaptation = adaptation_of(circuit.feedforward, circuit.dynamics)
        yield from rule_adaptations(adaptation)
        yield AS_WRITTEN, RuleReplay(adaptation).difference
    yield "weights stay finite", partial(_stays_finite, circuit)
    if RuleText(type(rule)).changes_weight:
        yield "weights change in learning", partial(_learns, circuit, "w_feedforward")
    if rule.prunes and rule.low == 0:
        yield "a pruned weight stays at zero", partial(_keeps_its_promise, rule, circuit)
    yield AGREES, partial(differs_from_brian2, circuit)


def _dynamics_checks(dynamics: Dynamics) -> Iterator[Check | str]:
    if isinstance(dynamics, Spiking) and dynamics.input:
        yield "the cell runs by itself", lambda: dynamics.response() and None
        yield SERVES, lambda: dynamics.response().problem
        yield "it does what your text does in stock Brian2", partial(cell_difference, dynamics)
    for plain in (Perceptual(size=SIDE, units=4), Attractor(rows=SIDE, cols=SIDE)):
        circuit = plain.under(dynamics=dynamics)
        for requirement, check in (
            (BUILDS, _builds),
            ("activity is neither silent nor runaway", _is_healthy),
            ("activity stays in 0..1", _activity_in_range),
            ("silenced units are silent", _can_be_silenced),
            (AGREES, differs_from_brian2),
        ):
            yield f"{circuit.kind()}: {requirement}", partial(check, circuit)
    if isinstance(dynamics, Spiking):
        cells = machine_for(circuit).wiring["units"]
        names = {n: new for n, new in role_of(cells).own_names.items() if new in cells.variables}
        yield from cell_adaptations(dynamics.input, names)


def _circuit_checks(circuit: Circuit) -> Iterator[Check]:
    if isinstance(circuit, Classifier):  # with outputs, unless it is one that can have none
        circuit = _first_that_passes(machine_for, [circuit.fitted(circuit.shape, 2), circuit])
    yield BUILDS, partial(_builds, circuit)
    yield "variables stay finite", partial(_stays_finite, circuit)
    yield "weights change in learning", partial(_learns, circuit)
    yield AGREES, partial(differs_from_brian2, circuit)


def _checks(made: Parameters, beside: Sequence[type[Parameters]]) -> Iterator[Check | str]:
    if isinstance(made, Rule):
        yield from _rule_checks(made, beside)
    elif isinstance(made, Dynamics):
        yield from _dynamics_checks(made)
    elif isinstance(made, Circuit):
        yield from _circuit_checks(made)


def check(kind: type[Parameters], beside: Sequence[type[Parameters]] = ()) -> Iterator[Finding]:
    """Stops at the first problem, since later checks would only repeat it.

    A rule that the built-in cells do not suit is tried on those `beside` it in its file.
    """
    try:
        made: Any = kind()
    except (CircuitError, TypeError) as error:
        yield Finding("it can be made with its defaults", str(error))
        return
    for item in _checks(made, beside):
        if isinstance(item, str):
            yield Finding(item, None, is_adaptation=True)
            continue
        requirement, run = item
        try:
            with explaining_errors(made):
                problem = run()
        except CircuitError as error:
            problem = str(error)
        yield Finding(requirement, problem)
        if problem:
            return
