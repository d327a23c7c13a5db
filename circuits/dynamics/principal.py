"""Principal cells of any kind, joined to the input that a spiking circuit gives them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import brian2
from brian2 import Equations, NeuronGroup, Quantity, ms
from brian2.utils.stringtools import get_identifiers
from pydantic import Field

from perceptlab.circuits.connections import Connections
from perceptlab.circuits.dynamics.cell import MOST_RATE, Cell, Response, respond
from perceptlab.circuits.dynamics.continuous import SWITCHES, Continuous
from perceptlab.circuits.dynamics.contract import Names
from perceptlab.circuits.dynamics.poisson import READ, RECENT, SPIKED, TAU_RECENT
from perceptlab.circuits.lesions import LESIONS
from perceptlab.circuits.parameters import CircuitError, Constants, Milliseconds, unknown
from perceptlab.circuits.parts import declared, set_initial
from perceptlab.circuits.pasting.brian_code import (
    BRIAN2_METHOD,
    Method,
    at_spike,
    equations_in,
    equations_text,
    integrating,
    statements_in,
)
from perceptlab.circuits.quantities import as_text, from_text, unit_text
from perceptlab.circuits.roles import role_of
from perceptlab.circuits.timing import STOPWATCH_VARIABLES
from perceptlab.circuits.wiring import AUTOMATIC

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
# What some circuit may use in these cells or on their synapses. A pasted cell's names give way.
RESERVED = get_identifiers(f"{CONDUCTANCES} {SCALED} {FIELD} {READ}") - {"input", "voltage"}
RESERVED |= {"w", "theta", "eta", "rise", "smoothed", "reward", "depleted", "g_leak", "transmit"}
RESERVED |= {*STOPWATCH_VARIABLES, *AUTOMATIC, *COMMON, *Connections.model_fields}


class PrincipalCells(Continuous):
    """A subclass that names its `input` is measured, and the circuit's drive is scaled to it."""

    neuron: ClassVar[str | Equations] = "dv/dt = (current - v) / (20 * ms) : 1 (unless refractory)"
    threshold: ClassVar[str] = "v > 1"
    reset: ClassVar[str | None] = "v = 0"
    refractory: ClassVar[Quantity | str | bool] = "2 * ms"
    namespace: ClassVar[Mapping[str, Any]] = {}
    method: ClassVar[Method] = "euler"
    dt: ClassVar[Quantity] = 1 * ms
    initial: ClassVar[Mapping[str, Any]] = {}
    voltage: ClassVar[str] = "v"
    input: ClassVar[str | None] = None
    _at_spike: ClassVar[str] = ""  # further code of the circuit's, which synapses then see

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
            usual = {"threshold": "", "reset": None, "refractory": False, "dt": 0.1 * ms}
            usual |= {"method": BRIAN2_METHOD, "runaway_above": MOST_RATE}
            for name, value in usual.items():
                setattr(cls, name, vars(cls).get(name, value))

    def __init__(self, **values: Any) -> None:
        own = {**type(self).namespace, "dt": type(self).dt}
        given = dict(values.pop("cell_values", {}))
        by_name = own.keys() & values.keys() - type(self).model_fields.keys()
        given |= {name: values.pop(name) for name in sorted(by_name)}
        for name in (*given, *values.get("cell_spread", ())):
            if name not in own:
                raise CircuitError(unknown(f"constant of {self.kind()}", name, own))
        if "dt" in values.get("cell_spread", ()):
            raise CircuitError("All cells share one time step, so dt can have no spread.")
        for name, value in given.items():
            read: Quantity = from_text(value) if isinstance(value, str) else value
            if getattr(read, "size", 1) > 1 or isinstance(read, list | tuple):
                raise CircuitError(f"Give {name} one value. To vary it, set cell_spread.{name}.")
            has_unit = read is not None and brian2.have_same_dimensions(read, own[name])
            if not has_unit or (name == "dt" and read <= 0):
                raise CircuitError(f"Give {name} with its unit, as in {own[name]!r}, not {value}.")
            given[name] = as_text(read)
        super().__init__(**values, **{"cell_values": given} if given else {})

    @property
    def cell(self) -> Cell:
        """The principal cell's equations and constants, with the values that were given."""
        values = {name: from_text(text) for name, text in self.cell_values.items()}
        dt, names = values.pop("dt", self.dt), {**self.namespace, **values}
        if not self.threshold:
            raise CircuitError(f"The cell {self.kind()} needs a `threshold`, at which it spikes.")
        if self.input:  # its own fields are constants of the cell too, which is measured with them
            names |= {name: self.constant(name) for name in sorted(self._of_cell)}
        reset = "\n".join(map(str, statements_in(self.reset or "")))
        # The circuit sets the input of each cell in each step, so it is not shared or constant.
        neuron = re.sub(rf"(?m)^({self.input} : .*) \(.*\)$", r"\1", equations_text(self.neuron))
        code = neuron, self.threshold, reset, self.refractory
        return Cell(*code, names, self.method, dt, self.initial, self.voltage, self.input)

    @property
    def _of_cell(self) -> set[str]:
        code = equations_text(self.neuron), self.threshold, self.reset, self.refractory
        texts = (part for part in (*code, *self.initial.values()) if isinstance(part, str))
        own = {*self.namespace, *equations_in(self.neuron).names}
        return {name for name in get_identifiers("\n".join(texts)) - own if self.has(name)}

    def response(self) -> Response:
        """Measure the firing rate against steady input, for a cell that names its `input`."""
        return respond(self.cell)

    def _own_names(self, taken: set[str]) -> tuple[Cell, dict[str, str]]:
        """The cell, and what its names are to become beside those that the circuit has `taken`."""
        cell = self.cell
        if not cell.input and "current" in equations_in(cell.neuron).names:
            raise CircuitError(f'{self.kind()} defines `current`. Say so, with input = "current".')
        clashing = {name: self.constant(name) for name in sorted(self._of_cell & taken)}
        cell = replace(cell, namespace={**cell.namespace, **clashing})
        return cell, cell.new_names(taken | type(self).model_fields.keys() - self._of_cell)

    def _membrane(self, cell: Cell, needs: set[str]) -> tuple[Cell, str, str, Names]:
        """The cell, the equations that join it to its input, the code that does, and constants."""
        # Noise is rectified where the input is scaled, so there must be less of it.
        total = f"excitation - restraint + {0.4 if cell.input else 1} * chance + jitter"
        total += " + conducted" if "conductances" in needs else ""
        total += " - rise" if self.threshold_step else ""
        model = f"current = {total} : 1\n" + (CONDUCTANCES if "conductances" in needs else "")
        if not cell.input:
            model += f"depolarisation = {cell.voltage} : 1\n"
            model += "shunt = depolarisation - v_inhibition : 1\n"
            return cell, model + FIELD, "", {}
        found = self.response()
        if found.problem:
            raise CircuitError(
                f"The cell {self.kind()} cannot serve. {found.problem}. See `perceptlab check`."
            )
        equations = equations_in(cell.neuron)
        current = Quantity(1.0, dim=equations[cell.input].dim)
        volts = Quantity(1.0, dim=equations[cell.voltage].dim)
        levels = "idle", "first", "steady", "usual"
        names = {f"i_{level}": getattr(found, level) * current for level in levels}
        names["i_room"] = (found.most - found.steady) / (found.usual - found.steady)
        conductance = found.capacitance / max(float(TAU_SHUNT), 1.5 * float(cell.dt))
        names |= {"g_shunt": conductance * current / volts, "v_rest": found.rest * volts}
        # Written out, so that synapses can read it too.
        rest, span = as_text(found.rest * volts), as_text((found.onset - found.rest) * volts)
        model += f"depolarisation = clip(({cell.voltage} - {rest}) / ({span}), -0.3, 1) : 1\n"
        model += "shunt = 1 - v_inhibition : 1\n"
        return cell, model + FIELD, SCALED.format(input=cell.input, voltage=cell.voltage), names

    def _principal(
        self, name: str, size: int, model: str, counted: str, names: Names, needs: set[str]
    ) -> NeuronGroup:
        model += EVERY_CELL + RECENT + declared("a response") + LESIONS + SWITCHES
        model += SMOOTHED if "smoothed" in needs else ""
        spiked = "\n".join([SPIKED, RELEASE, counted, self._at_spike])
        if self.threshold_step:
            model += "drise/dt = -rise / (threshold_recovery * ms) : 1\n"
            spiked += "\nrise += threshold_step"
        cell, own_names = self._own_names({*equations_in(model).names, *names, *RESERVED})
        cell, joining, scaled, scale = self._membrane(cell.renamed(own_names), needs)
        varied = {own_names.get(own, own): spread for own, spread in self.cell_spread.items()}
        varied = {name: varied[name] for name in cell.namespace if name in varied}
        model += "".join(f"{n} : {unit_text(cell.namespace[n])} (constant)\n" for n in varied)
        method = cell.method
        if cell.input:  # the circuit's equations have no say in how the cell's are solved
            similar = [method] if isinstance(method, str) else []
            ours = equations_in(joining + model).names
            method = integrating(method, ours, [*similar, "euler"])
        cells = self._cells(
            name,
            size,
            cell.neuron + joining + model,
            Constants(cell.namespace, scale, names, COMMON),
            threshold=f"({cell.threshold}) and alive > 0",
            reset=cell.reset,
            refractory=cell.refractory,
            method=method,
        )
        for constant, spread in varied.items():  # log-normal, which keeps the sign and the mean
            factor = f"exp({spread} * randn() - {spread**2 / 2})"
            set_initial(cells, constant, f"({as_text(cell.namespace[constant])}) * {factor}")
        cell.started(cells)
        # Synapses pass on what it has `released`. As in Brian2, they act before its own reset.
        at_spike(cells, spiked, "before_synapses", f"{name}_release")
        role = role_of(cells)
        role.voltage, role.input, role.own_names = cell.voltage, cell.input, own_names
        if self.threshold_step:
            role.learned["rise"] = 0
        if scaled:
            cells.run_regularly(scaled, when="before_groups", order=1, name=f"{name}_scale")
        cells.run_regularly(READ, when="after_groups", name=f"{name}_read")
        return cells
