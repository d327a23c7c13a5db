"""The papers' dynamics: binary units, and one presentation per time step."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from brian2 import NeuronGroup, Synapses, ms

from perceptlab.circuits.dynamics.contract import Assembly, Dynamics, Names, Timing, bias_of
from perceptlab.circuits.parts import (
    Transmission,
    connect_blocks,
    declared,
    in_order,
    only_while,
    shared,
)
from perceptlab.circuits.wiring import Period

STEP = 1 * ms  # it only counts presentations
LESIONS = declared("alive jitter") + shared("inhibition noise")
# A rival beats a unit if its input is greater, or equal and its index lower.
BEATS = "int(net_pre > net_post) + int(net_pre == net_post) * int(i < j)"


def add_noise(cells: NeuronGroup) -> None:
    only_while(
        "noisy", cells.run_regularly("jitter = noise * randn()", name=f"{cells.name}_jitter")
    )


def inhibitory_name(layer: str) -> str:
    return {"units": "inhibitory", "outputs": "output_inhibitory"}.get(layer, f"{layer}_inhibitory")


def add_rivalry(cells: NeuronGroup, clusters: int, name: str = "", model: str = "") -> Synapses:
    """Synapses that count, as `rivals`, the living units of a cluster that beat one's `net`."""
    living = " * alive_pre" if "alive" in cells.variables else ""
    model += f"\nrivals_post = ({BEATS}){living} : 1 (summed)"
    synapses = Synapses(cells, cells, model, name=name or inhibitory_name(cells.name))
    cells.contained_objects.append(connect_blocks(synapses, clusters))
    return synapses


class Discrete(Dynamics):
    """Binary units updated once per presentation, as in the papers."""

    level = "discrete"
    is_graded = False

    def cluster_timing(self) -> Timing:
        return Timing(STEP, (Period(on="learning"),), (Period(),))

    def attractor_timing(self, size: int, one_at_a_time: bool) -> Timing:
        settle = Period(STEP * size if one_at_a_time else STEP, "free", until_stable=True)
        return Timing(
            STEP, (Period(on="clamped learning"),), (Period(on="clamped", filmed=True), settle)
        )

    def pass_through(self, *objects: Any) -> None:
        in_order(*objects)

    def retina(self, size: int, name: str = "retina") -> NeuronGroup:
        retina = NeuronGroup(size, declared("x a"), name=name)
        retina.run_regularly("a = x", name=f"{name}_see")
        return retina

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
        own = declared("a response cluster ink drive net rivals") + declared(
            " ".join(contexts or ())
        )
        units = self._cells(name, clusters * size, own + LESIONS + model, namespace)
        units.cluster = np.arange(clusters * size) // size
        add_noise(units)
        units.run_regularly(
            f"net = alive * drive + {bias_of(contexts)} + jitter", name=f"{name}_sum"
        )
        add_rivalry(units, clusters)
        is_lit = "ink + blank_wins > 0" if "blank_wins" in (namespace or ()) else "ink > 0"
        compete = f"a = alive * int({is_lit}) * int(inhibition * rivals < 1)\nresponse = a"
        units.run_regularly(compete, name=f"{name}_compete")
        return units

    def outputs(
        self, size: int, name: str = "outputs", model: str = "", needs: set[str] | None = None
    ) -> NeuronGroup:
        cells = self._cells(name, size, declared("a teacher ink drive response miss") + model)
        answer = "response = 1 / (1 + exp(-drive))\na = teacher\nmiss = a - response"
        cells.run_regularly(answer, name=f"{name}_answer")
        return cells

    def assembly(
        self,
        size: int,
        one_at_a_time: bool = False,
        name: str = "units",
        needs: set[str] | None = None,
    ) -> Assembly:
        """A presentation clamps the cells at its start, and in recall they update at its end."""
        due = "int((timestep(t, dt) - 1) % N == i)" if one_at_a_time else "1"
        update = f"""
            fires = int(recurrence > 0 and recurrence + jitter >= inhibition * theta)
            a = alive * ({due} * fires + (1 - {due}) * a)
            response = a
        """
        units = self._cells(
            name, size, declared("x a response recurrence") + LESIONS + shared("theta")
        )
        add_noise(units)
        clamp = "a = alive * int(x + jitter > 0.5)"
        only_while("clamped", units.run_regularly(clamp, order=1, name=f"{name}_clamp"))
        only_while("free", units.run_regularly(update, when="after_groups", name=f"{name}_update"))
        return Assembly([units], units, units.x, units.a)

    def driving(self) -> Transmission:
        return Transmission("drive_post = w * a_pre : 1 (summed)\nink_post = a_pre : 1 (summed)")

    def biasing(self, context: str) -> Transmission:
        return Transmission(f"{context}_post = w * (alive_pre * drive_pre) : 1 (summed)")

    def recurring(self) -> Transmission:
        return Transmission("recurrence_post = w * a_pre : 1 (summed)", only_while="free")
