"""A Poisson retina, spiking cells of any kind, and interneurons that alone inhibit."""

import inspect
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar

import brian2
import numpy as np
from brian2 import Equations, Hz, NeuronGroup, Quantity, ms
from brian2.utils.stringtools import get_identifiers
from pydantic import Field

from perceptlab.circuits.connections import Connections
from perceptlab.circuits.dynamics.cell import Cell, Response, equations_text, respond
from perceptlab.circuits.dynamics.continuous import (
    EXCITATORY,
    SWITCHES,
    Continuous,
    add_clearing,
    interneuron_name,
)
from perceptlab.circuits.dynamics.contract import Assembly, Names, Timing, bias_of
from perceptlab.circuits.dynamics.discrete import LESIONS, add_noise, inhibitory_name
from perceptlab.circuits.dynamics.poisson import (
    FOR_ATTRACTOR,
    FOR_CLUSTERS,
    READ,
    RECENT,
    SPIKED,
    TAU_RECENT,
    poisson_retina,
)
from perceptlab.circuits.parameters import CircuitError, Constants, Milliseconds, unknown
from perceptlab.circuits.parts import Transmission, connect_blocks, declared, shared
from perceptlab.circuits.plasticity import Rule
from perceptlab.circuits.quantities import as_text, from_text, unit_text

# All input adds up to `current`, at 1 of which a cell begins to fire. `s` is the share of its
# synaptic channels that are open, which saturates.
EVERY_CELL = """
    ds/dt = -s / tau_synapse : 1
    dgi/dt = -gi / tau_inhibition : 1
    released : 1
"""
RELEASE = "released = opening * (1 - s)\ns += released"
# All units of a cluster divide by the same total input, so the division picks no winner. Context
# and self-excitation multiply the input, so they cannot make a blank field fire.
CLUSTER_CELL = """
    boost = 1 + clip(2 * ({bias}), 0, most_bias) + self_excitation * s : 1
    match = gain * drive / (1 + total) * boost : 1
    excitation = resting_drive + match + teaching * showing * teacher : 1
    restraint = inhibition * competition * gi * shunt : 1
    chance = background * sqrt(12 * ms / dt) * (rand() - 0.5) : 1 (constant over dt)
    miss = teacher - drive / (total + 1e-9) : 1
    ddrive/dt = -drive / tau_input : 1
    dtotal/dt = -total / tau_input : 1
"""
CLUSTER_INTERNEURON = "dv/dt = (reset_drive * resetting - v) / tau_interneuron : 1"
CLUSTER: Names = {"resting_drive": 0.4, "teaching": 7.0, "most_bias": 0.5, "reset_drive": 3.0}
CLUSTER |= {"tau_synapse": 50 * ms, "tau_inhibition": 16 * ms, "opening": 0.5}
CLUSTER |= {"least_active": 8 * Hz, "active_range": 12 * Hz}
TAU_RETINAL_INPUT, TAU_OUTPUT_INPUT = 25 * ms, 50 * ms
FULL_OUTPUT = 20 * Hz  # at which an output's response is 1

# Dividing by theta scales recurrence and inhibition with the size of the concept.
ATTRACTOR_CELL = """
    excitation = drive + free * recurrent_gain * recurrence / clip(theta, 1e-9, inf) : 1
    restraint = inhibition * pool_gain * gi * shunt : 1
    chance = 0 : 1
    ddrive/dt = -drive / tau_input : 1
    drecurrence/dt = -recurrence / tau_synapse : 1
"""
ATTRACTOR_INTERNEURON = """
    excitation = free * pooling * ge / clip(theta, 1e-9, inf) + reset_drive * resetting : 1
    dv/dt = (excitability * excitation - v) / tau_interneuron : 1 (unless refractory)
    dge/dt = -ge / tau_input : 1
    excitability : 1
"""
ATTRACTOR: Names = {"pool_gain": 2.0, "pooling": 2.4, "reset_drive": 8.0, "opening": 0.7}
ATTRACTOR |= {"tau_input": 10 * ms, "tau_synapse": 150 * ms, "tau_inhibition": 10 * ms}
ATTRACTOR |= {"least_active": 6 * Hz, "active_range": 16 * Hz}
ATTRACTOR_INTERNEURONS = 16

# Only in cells whose synapses ask for them. Rest is -70 mV, and threshold -50 mV.
CONDUCTANCES = """
    unblocked = 1 / (1 + exp(-0.062 * (20 * depolarisation - 70)) / 3.57) : 1
    conducted = (g_ampa + g_nmda * unblocked) * (3.5 - depolarisation) - inhibition * g_gaba * shunt : 1
    dg_ampa/dt = -g_ampa / tau_ampa : 1
    dg_nmda/dt = -g_nmda / tau_nmda : 1
    dg_gaba/dt = -g_gaba / tau_gaba : 1
"""
SMOOTHED = "dsmoothed/dt = (depolarisation - smoothed) / (10 * ms) : 1\n"
COMMON = {"tau_recent": TAU_RECENT, "tau_interneuron": 10 * ms, "v_inhibition": -0.3}
COMMON |= {"tau_ampa": 5 * ms, "tau_nmda": 100 * ms, "tau_gaba": 10 * ms}

# A pasted cell gets the input at which it does what the built-in one does at that `current`.
# Fresh inhibition also shunts it, or a rival that has begun a slow upswing would fire all the same.
SCALED = """
    below = (i_first - i_idle) * clip(current, deepest, 1)
    starting_up = (i_steady - i_first) * clip((current - 1) / 0.1, 0, 1)
    above = (i_usual - i_steady) * clip((current - 1.1) / 0.9, 0, i_room)
    fresh = (clip(inhibition * gi, 0, 1)**2)**2
    pull = fresh**2 * g_shunt * ({voltage} - v_rest)
    {input} = i_idle + below + starting_up + above - pull
"""


class Spiking(Continuous):
    """Leaky integrate-and-fire cells, a Poisson retina and inhibitory interneurons.

    A subclass that names its `input` is measured, and the circuit's drive is scaled to it.
    """

    level = "spiking"
    has_spikes = True
    usual_signals = ("spikes",)
    active_above = 10  # Hz
    runaway_above = 80
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "perceptual": EXCITATORY | {"initial_low": 0.5}
    }
    neuron: ClassVar[Any] = "dv/dt = (current - v) / (20 * ms) : 1 (unless refractory)"
    threshold: ClassVar[str] = "v > 1"
    reset: ClassVar[str | None] = "v = 0"
    refractory: ClassVar[Any] = "2 * ms"
    namespace: ClassVar[Mapping[str, Any]] = {}
    method: ClassVar[Any] = "euler"
    dt: ClassVar[Quantity] = 1 * ms
    initial: ClassVar[Mapping[str, Any]] = {}
    voltage: ClassVar[str] = "v"
    input: ClassVar[str | None] = None

    gain: float = Field(default=6, ge=0, description="clusters: strength of feed-forward input")
    self_excitation: float = Field(
        default=0.6, ge=0, description="clusters: a cell's input to itself"
    )
    competition: float = Field(default=9, ge=0, description="clusters: strength of inhibition")
    background: float = Field(
        default=0.76, ge=0, description="clusters: private noise, which breaks ties"
    )
    recurrent_gain: float = Field(
        default=1.8, ge=0, description="attractor: strength of recurrence"
    )
    threshold_step: float = Field(
        default=0, ge=0, description="adaptive threshold: its rise per spike"
    )
    threshold_recovery: Milliseconds = Field(
        default=20_000, gt=0, description="its time constant, ms"
    )
    inhibitory: Rule | None = Field(
        default=None, description="a rule for the interneurons' synapses"
    )
    inhibitory_synapses: Connections = Connections()
    cell_values: dict[str, str] = Field(
        default={}, description="as dynamics.NAME: dt, or a constant"
    )
    cell_spread: dict[str, float] = Field(
        default={}, description=".NAME: a constant's relative spread"
    )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.input and not cls.__mro__[1].input:  # type: ignore[attr-defined]
            # What a published cell leaves out is as in Brian2, and not as in the built-in one.
            for name, value in {"reset": None, "refractory": False, "dt": 0.1 * ms}.items():
                setattr(cls, name, vars(cls).get(name, value))

    def __init__(self, **values: Any) -> None:
        own = {**type(self).namespace, "dt": type(self).dt}
        given = values.pop("cell_values", {}) | {
            n: values.pop(n) for n in own.keys() & values.keys()
        }
        for name in (*given, *values.get("cell_spread", ())):
            if name not in own:
                raise CircuitError(unknown(f"constant of {self.kind()}", name, own))
        for name, value in given.items():
            read = from_text(value) if isinstance(value, str) else value
            if (
                read is None
                or not brian2.have_same_dimensions(read, own[name])
                or (name == "dt" and read <= 0)
            ):
                raise CircuitError(f"Give {name} with its unit, as in {own[name]!r}, not {value}.")
            given[name] = as_text(read)
        super().__init__(**values, **{"cell_values": given} if given else {})

    @property
    def cell(self) -> Cell:
        values = {name: from_text(text) for name, text in self.cell_values.items()}
        dt, names = values.pop("dt", self.dt), {**self.namespace, **values}
        neuron = equations_text(self.neuron)
        if self.input:  # its own fields are constants of the cell too, which is measured with them
            names |= {
                n: self.constant(n)
                for n in get_identifiers(f"{neuron} {self.threshold} {self.reset}")
                if self.has(n) and n not in names
            }
        code = neuron, self.threshold, inspect.cleandoc(self.reset or ""), self.refractory
        return Cell(*code, names, self.method, dt, self.initial, self.voltage, self.input)

    def response(self) -> Response:
        """The firing rate of a cell that names its `input`, against a steady one."""
        return _measured(_Same(self.cell))

    def test_repeats(self, circuit: str) -> int:
        return 3 if circuit == "perceptual" else 1

    def cluster_timing(self) -> Timing:
        """Inhibition outlasts the gap, so that input has built up before any cell may fire."""
        return self._cluster_timing(self.cell.dt, "showing resetting")

    def attractor_timing(self, size: int, one_at_a_time: bool) -> Timing:
        return self._attractor_timing(self.cell.dt, one_at_a_time)

    def retina(self, size: int, name: str = "retina", rates: Names = FOR_CLUSTERS) -> NeuronGroup:
        return poisson_retina(size, name, rates)

    def _membrane(
        self, cell: Cell, taken: set[str], needs: set[str]
    ) -> tuple[Cell, str, str, Names]:
        """The cell, the equations that join it to its input, the code that does, and constants."""
        # Noise is rectified where the input is scaled, so there must be less of it.
        total = (
            f"excitation - restraint + {0.4 if cell.input else 1} * chance + jitter"
            + " + conducted" * ("conductances" in needs)
        )
        model = f"current = {total} - rise : 1" if self.threshold_step else f"current = {total} : 1"
        model += CONDUCTANCES if "conductances" in needs else "\n"
        if not cell.input:
            model += (
                f"depolarisation = {cell.voltage} : 1\nshunt = depolarisation - v_inhibition : 1\n"
            )
            return cell, model + "field = abs(excitation) + abs(restraint) : 1\n", "", {}
        if problem := (found := self.response()).problem:
            raise CircuitError(
                f"The cell {self.kind()} cannot serve. {problem}. See `perceptlab check`."
            )
        cell = cell.beside(taken | get_identifiers(model + SCALED + "depolarisation shunt field"))
        equations = Equations(cell.neuron)
        current, volts = (
            Quantity(1.0, dim=equations[each].dim) for each in (cell.input, cell.voltage)
        )
        names = {
            f"i_{name}": getattr(found, name) * current
            for name in ("idle", "first", "steady", "usual")
        }
        names |= {
            "i_room": (found.most - found.steady) / (found.usual - found.steady),
            "deepest": DEEPEST,
        }
        conductance = found.capacitance / max(float(TAU_SHUNT), 1.5 * float(cell.dt))
        names |= {"g_shunt": conductance * current / volts, "v_rest": found.rest * volts}
        # Written out, so that synapses can read it too.
        span = f"{as_text(found.rest * volts)}) / ({as_text((found.onset - found.rest) * volts)}"
        model += f"depolarisation = clip(({cell.voltage} - {span}), -0.3, 1) : 1\nshunt = 1 - v_inhibition : 1\n"
        return (
            cell,
            model + "field = abs(excitation) + abs(restraint) : 1\n",
            SCALED.format(input=cell.input, voltage=cell.voltage),
            names,
        )

    def _principal(
        self, name: str, size: int, model: str, counted: str, names: Names, needs: set[str]
    ) -> NeuronGroup:
        model += (
            EVERY_CELL
            + RECENT
            + declared("a response")
            + LESIONS
            + SWITCHES
            + SMOOTHED * ("smoothed" in needs)
        )
        spiked = "\n".join([SPIKED, RELEASE, counted])
        if self.threshold_step:
            model += "drise/dt = -rise / (threshold_recovery * ms) : 1\n"
            spiked += "\nrise += threshold_step"
        taken = get_identifiers(f"{model} {spiked} {READ} w rise smoothed") | {*names, *COMMON}
        taken |= get_identifiers(CONDUCTANCES) | Equations(model).names
        cell, joining, scaled, scale = self._membrane(self.cell, taken, needs)
        varied = {
            cell_name: self.cell_spread[own]
            for own, cell_name in zip(self.cell.namespace, cell.namespace, strict=True)
            if own in self.cell_spread
        }
        model += "".join(f"{n} : {unit_text(cell.namespace[n])} (constant)\n" for n in varied)
        cells = self._cells(
            name,
            size,
            cell.neuron + joining + model,
            Constants(Constants(cell.namespace, hidden=varied), scale, names, COMMON),
            threshold=f"({cell.threshold}) and alive > 0",
            reset=f"{cell.reset}\n{spiked}",
            refractory=cell.refractory,
            method=cell.method,
        )
        for each, spread in varied.items():  # log-normal, which keeps the sign and the mean
            setattr(
                cells,
                each,
                f"({as_text(cell.namespace[each])}) * exp({spread} * randn() - {spread**2 / 2})",
            )
        cell.start(cells)
        cells.resetter["spike"].when = "before_synapses"  # which pass on what it has `released`
        cells._voltage, cells._learns = cell.voltage, {"rise": 0} if self.threshold_step else {}
        if scaled:
            cells.run_regularly(scaled, when="before_groups", order=1, name=f"{name}_scale")
        cells.run_regularly(READ, when="after_groups", name=f"{name}_read")
        return cells

    def _inhibiting(self, pool: NeuronGroup, cells: NeuronGroup, on_pre: str, blocks: int) -> Any:
        """Fixed synapses, unless there is a rule for them."""
        usual = Transmission(on_pre=on_pre, namespace=self._unit, is_inhibitory=True)
        name, connections = inhibitory_name(cells.name), self.inhibitory_synapses
        if self.inhibitory:
            synapses = self.inhibitory.synapses(
                pool, cells, usual, name, blocks=blocks, connections=connections
            )
            synapses._learns["w"] = 1.0
            return synapses
        acts = connections.transmission(usual, name, is_inhibitory=True)
        synapses = acts.synapses(
            pool, cells, name, namespace=connections.for_equations | self._unit | {"w": 1.0}
        )
        return connections.connect(synapses, blocks)

    @property
    def _unit(self) -> Names:
        return {"g_leak": 1.0}

    def _cluster_cell(self, bias: str) -> str:
        return CLUSTER_CELL.format(bias=bias)

    def _traces(self) -> str:
        return "recent s drive total"

    def _needs(self, asked: set[str]) -> set[str]:
        return asked | ({"conductances"} if self.inhibitory_synapses.receptors else set())

    def _competing(
        self,
        name: str,
        clusters: int,
        size: int,
        model: str,
        counted: str,
        names: Names,
        needs: set[str],
    ) -> NeuronGroup:
        """A spike silences its cluster; as that fades, the best-driven cell escapes first."""
        names, model = Constants(names, CLUSTER, COMMON), model + declared("teacher cluster")
        cells = self._principal(name, clusters * size, model, counted, names, self._needs(needs))
        cells.cluster = np.arange(clusters * size) // size
        interneuron = CLUSTER_INTERNEURON + "\nreleased = 1 : 1" + shared("resetting")
        pool = self._cells(
            interneuron_name(name), clusters, interneuron, names, threshold="v > 1", reset="v = 0"
        )
        up = Transmission(on_pre="v_post += 1.5").synapses(cells, pool, f"to_{pool.name}")
        down = self._inhibiting(pool, cells, "gi_post = w", clusters)
        cells.contained_objects.extend([pool, connect_blocks(up, clusters), down])
        return cells

    def layer(
        self,
        name: str,
        clusters: int,
        size: int,
        contexts: Mapping[str, str] | None = None,
        model: str = "",
        namespace: Names | None = None,
        needs: set[str] | None = None,
    ) -> NeuronGroup:
        model += self._cluster_cell(bias_of(contexts))
        model += "".join(f"d{each}/dt = -{each} / tau_synapse : 1\n" for each in contexts or ())
        names = Constants({"tau_input": TAU_RETINAL_INPUT}, namespace or {})
        units = self._competing(
            name, clusters, size, model, "response += counting / Hz", names, needs or set()
        )
        add_noise(units)
        add_clearing(units, " ".join([self._traces(), *(contexts or ())]))
        return units

    def outputs(
        self, size: int, name: str = "outputs", model: str = "", needs: set[str] | None = None
    ) -> NeuronGroup:
        counted = "response = clip(response + counting / full_output, 0, 1)"
        names = {"tau_input": TAU_OUTPUT_INPUT, "full_output": FULL_OUTPUT}
        cells = self._competing(
            name, 1, size, model + self._cluster_cell("0"), counted, names, needs or set()
        )
        add_clearing(cells, self._traces())
        return cells

    def assembly(
        self,
        size: int,
        one_at_a_time: bool = False,
        name: str = "units",
        needs: set[str] | None = None,
    ) -> Assembly:
        retina = self.retina(size, "retina" if name == "units" else f"{name}_retina", FOR_ATTRACTOR)
        model, needs = ATTRACTOR_CELL + shared("theta"), self._needs(needs or set())
        units = self._principal(name, size, model, "response += counting / Hz", ATTRACTOR, needs)
        add_noise(units)
        add_clearing(units, "recent s")
        pool = self._cells(
            interneuron_name(name),
            ATTRACTOR_INTERNEURONS,
            ATTRACTOR_INTERNEURON + "released = 1.0 / N : 1" + shared("free resetting theta"),
            Constants(ATTRACTOR, COMMON),
            threshold="v > 1",
            reset="v = 0",
            refractory=2 * ms,
        )
        pool.excitability = np.linspace(0.8, 1.2, len(pool))
        cue = Transmission(on_pre="drive_post += 1").synapses(
            retina, units, f"{name}_input".removeprefix("units_")
        )
        up = Transmission(on_pre="ge_post += 1").synapses(units, pool, f"to_{pool.name}")
        down = self._inhibiting(pool, units, "gi_post += w / N_pre", 1)
        units.contained_objects.extend([pool, connect_blocks(up, 1), down])
        return Assembly([retina, units, connect_blocks(cue, size)], units, retina.x, units.recent)

    def driving(self) -> Transmission:
        on_pre = "drive_post += w * released_pre\ntotal_post += released_pre"
        return Transmission(on_pre=on_pre, namespace=self._unit)

    def biasing(self, context: str) -> Transmission:
        return Transmission(on_pre=f"{context}_post += w * released_pre", namespace=self._unit)

    def recurring(self) -> Transmission:
        on_pre = "recurrence_post += w * released_pre"
        return Transmission(on_pre=on_pre, only_while="free", namespace=self._unit)


DEEPEST, TAU_SHUNT = -1.0, 0.2 * ms


class _Same:
    """A cell as the key of a cache."""

    def __init__(self, cell: Cell) -> None:
        exact = {
            name: as_text(v) if isinstance(v, Quantity) else v for name, v in cell.namespace.items()
        }
        self.cell, self._key = cell, repr((cell, exact))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: Any) -> bool:
        return bool(self._key == other._key)


@lru_cache(maxsize=32)
def _measured(same: _Same) -> Response:
    return respond(same.cell)
