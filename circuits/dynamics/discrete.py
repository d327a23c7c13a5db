"""The papers' dynamics: binary units, and one presentation per time step.

The cells' equations stand in each paper's own file.
"""

from collections.abc import Mapping

from brian2 import BrianObject, NeuronGroup, ms

from perceptlab.circuits import attractor, perceptual
from perceptlab.circuits.dynamics.contract import Assembly, Dynamics, Names, Timing
from perceptlab.circuits.parameters import Constants
from perceptlab.circuits.parts import Transmission, in_order
from perceptlab.circuits.wiring import Period

STEP = 1 * ms  # it only counts presentations


class Discrete(Dynamics):
    """Binary units updated once per presentation, as in the papers.

    This is every circuit's default. A stimulus passes through all layers in one time step, which
    stands for no particular length of time. It has no parameters.
    """

    builds_from_parameters = True
    answers_as_it_learns = True
    level = "discrete"
    is_graded = False

    def cluster_timing(self) -> Timing:
        return Timing(STEP, (Period(on="learning"),), (Period(),))

    def attractor_timing(self, size: int, one_at_a_time: bool) -> Timing:
        settle = Period(STEP * size if one_at_a_time else STEP, "free", until_stable=True)
        return Timing(
            STEP, (Period(on="clamped learning"),), (Period(on="clamped", filmed=True), settle)
        )

    def pass_through(self, *objects: BrianObject) -> None:
        in_order(*objects)

    def retina(self, size: int, name: str = "retina") -> NeuronGroup:
        return perceptual.retina_cells(size, name)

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
        names = Constants(self, namespace or {})
        units = perceptual.competing_units(name, clusters, size, contexts or {}, model, names)
        return self._intact(units)

    def outputs(
        self, size: int, name: str = "outputs", model: str = "", needs: set[str] | None = None
    ) -> NeuronGroup:
        return self._intact(perceptual.sigmoid_outputs(size, name, model, self.constants))

    def assembly(
        self,
        size: int,
        one_at_a_time: bool = False,
        name: str = "units",
        needs: set[str] | None = None,
    ) -> Assembly:
        units = self._intact(attractor.binary_neurons(size, one_at_a_time, name, self.constants))
        return Assembly([units], units, units.x, units.a)

    def driving(self) -> Transmission:
        return Transmission(perceptual.BOTTOM_UP)

    def biasing(self, context: str) -> Transmission:
        return Transmission(perceptual.HORIZONTAL.format(context=context))

    def recurring(self) -> Transmission:
        return Transmission(attractor.RECURRENCE, only_while="free")
