"""Principal cells of any kind, joined to the input that a spiking circuit gives them."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar

import brian2
from brian2 import Equations, NeuronGroup, Quantity, ms
from brian2.utils.stringtools import get_identifiers
from pydantic import Field

from perceptlab.circuits.dynamics.cell import MOST_RATE, Cell, Response, equations_text, respond
from perceptlab.circuits.dynamics.continuous import (
    SWITCHES,
    Continuous,
)
from perceptlab.circuits.dynamics.contract import Names
from perceptlab.circuits.dynamics.poisson import (
    READ,
    RECENT,
    SPIKED,
    TAU_RECENT,
)
from perceptlab.circuits.lesions import LESIONS
from perceptlab.circuits.parameters import CircuitError, Constants, Milliseconds, unknown
from perceptlab.circuits.parts import declared
from perceptlab.circuits.quantities import as_text, from_text, unit_text
from perceptlab.circuits.roles import role_of

# All input adds up to `current`, at 1 of which a cell begins to fire. `s` is the share of its
# synaptic channels that are open, which saturates.
EVERY_CELL = """
    ds/dt = -s / tau_synapse : 1
    dgi/dt = -gi / tau_inhibition : 1
    released : 1
"""
RELEASE = "released = opening * (1 - s)\ns += released"
# Only in cells whose synapses ask for them. Rest is -70 mV, and threshold -50 mV.
CONDUCTANCES = """
    unblocked = 1 / (1 + exp(-0.062 * (20 * depolarisation - 70)) / 3.57) : 1
    glutamate = (g_ampa + g_nmda * unblocked) * (3.5 - depolarisation) : 1
    conducted = glutamate - inhibition * g_gaba * shunt : 1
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
    below = (i_first - i_idle) * clip(current, -1, 1)
    starting_up = (i_steady - i_first) * clip((current - 1) / 0.1, 0, 1)
    above = (i_usual - i_steady) * clip((current - 1.1) / 0.9, 0, i_room)
    fresh = (clip(inhibition * gi, 0, 1)**2)**2
    pull = fresh**2 * g_shunt * ({voltage} - v_rest)
    {input} = i_idle + below + starting_up + above - pull
"""
TAU_SHUNT = 0.2 * ms
FIELD = "field = abs(excitation) + abs(restraint) : 1\n"


class PrincipalCells(Continuous):
    """A subclass that names its `input` is measured, and the circuit's drive is scaled to it."""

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

    threshold_step: float = Field(
        default=0, ge=0, description="adaptive threshold: its rise per spike"
    )
    threshold_recovery: Milliseconds = Field(
        default=20_000, gt=0, description="its time constant, ms"
    )
    cell_values: dict[str, str] = Field(default={}, description="dt and constants, as text")
    cell_spread: dict[str, float] = Field(default={}, description="relative spread of constants")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.input and not cls.__mro__[1].input:  # type: ignore[attr-defined]
            # What a published cell leaves out is as in Brian2, and not as in the built-in one.
            usual = {"reset": None, "refractory": False, "dt": 0.1 * ms}
            for name, value in (usual | {"runaway_above": MOST_RATE}).items():
                setattr(cls, name, vars(cls).get(name, value))

    def __init__(self, **values: Any) -> None:
        own = {**type(self).namespace, "dt": type(self).dt}
        given = dict(values.pop("cell_values", {}))
        given |= {name: values.pop(name) for name in own if name in values}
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
        """The principal cell's equations and constants, with the values that were given."""
        values = {name: from_text(text) for name, text in self.cell_values.items()}
        dt, names = values.pop("dt", self.dt), {**self.namespace, **values}
        neuron = equations_text(self.neuron)
        if self.input:  # its own fields are constants of the cell too, which is measured with them
            used = get_identifiers(f"{neuron} {self.threshold} {self.reset}")
            names |= {n: self.constant(n) for n in sorted(used - names.keys()) if self.has(n)}
        code = neuron, self.threshold, inspect.cleandoc(self.reset or ""), self.refractory
        return Cell(*code, names, self.method, dt, self.initial, self.voltage, self.input)

    def response(self) -> Response:
        """Measure the firing rate against steady input, for a cell that names its `input`."""
        return respond(self.cell)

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
            return cell, model + FIELD, "", {}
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
        names["i_room"] = (found.most - found.steady) / (found.usual - found.steady)
        conductance = found.capacitance / max(float(TAU_SHUNT), 1.5 * float(cell.dt))
        names |= {"g_shunt": conductance * current / volts, "v_rest": found.rest * volts}
        # Written out, so that synapses can read it too.
        span = f"{as_text(found.rest * volts)}) / ({as_text((found.onset - found.rest) * volts)}"
        model += f"depolarisation = clip(({cell.voltage} - {span}), -0.3, 1) : 1\n"
        model += "shunt = 1 - v_inhibition : 1\n"
        return (
            cell,
            model + FIELD,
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
        role_of(cells).voltage = cell.voltage
        if self.threshold_step:
            role_of(cells).learned["rise"] = 0
        if scaled:
            cells.run_regularly(scaled, when="before_groups", order=1, name=f"{name}_scale")
        cells.run_regularly(READ, when="after_groups", name=f"{name}_read")
        return cells
