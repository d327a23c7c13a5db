"""Six networks that the field measures simulators by, written as a user writes a circuit.

Each counts its cells' spikes in `fired`, so that two simulations can be compared.
"""

import numpy as np
from brian2 import (
    Hz,
    NeuronGroup,
    PoissonGroup,
    PopulationRateMonitor,
    SpikeMonitor,
    StateMonitor,
    Synapses,
    ms,
    second,
)

from perceptlab.circuits import Circuit, Period, Wiring


class Standard(Circuit):
    """Most of these networks have no stimulus, and run for one long trial."""

    @property
    def shape(self):
        return 1, 1

    def trials(self):
        """The images, and the order in which they are shown."""
        return np.zeros((1, *self.shape), bool), np.zeros(1, int)

    def wired(self, duration, cells, *others, retina=None, learned=()):
        retina = NeuronGroup(1, "x : 1", name="retina") if retina is None else retina
        return Wiring(
            [retina, cells, *others],
            stimulus=retina.x,
            responses={"fired": cells.fired},
            learned=[cells.fired, *learned],
            training=[Period(duration)],
        )


class Cuba(Standard):
    """Brette et al. (2007), benchmark 2: integrate-and-fire cells with synaptic currents."""

    def build(self):
        cells = NeuronGroup(
            4000,
            """dv/dt = (-49 * mV - v + ge + gi) / (20 * ms) : volt (unless refractory)
            dge/dt = -ge / (5 * ms) : volt
            dgi/dt = -gi / (10 * ms) : volt
            fired : 1""",
            threshold="v > -50 * mV",
            reset="v = -60 * mV; fired += 1",
            refractory=5 * ms,
            method="exact",
            name="cells",
        )
        cells.v = "(-60 + 10 * rand()) * mV"
        exciting = Synapses(cells[:3200], cells, on_pre="ge += 1.62 * mV")
        inhibiting = Synapses(cells[3200:], cells, on_pre="gi -= 9 * mV")
        exciting.connect(p=0.02)
        inhibiting.connect(p=0.02)
        return self.wired(2 * second, cells, exciting, inhibiting, SpikeMonitor(cells))


class CobaHH(Standard):
    """Brette et al. (2007), benchmark 3: Hodgkin-Huxley cells with synaptic conductances."""

    def build(self):
        cells = NeuronGroup(
            4000,
            """dv/dt = (leak + sodium + potassium + synaptic) / (200 * pF) : volt
            leak = 10 * nS * (-60 * mV - v) : amp
            sodium = 20 * usiemens * m**3 * h * (50 * mV - v) : amp
            potassium = 6 * usiemens * n**4 * (-90 * mV - v) : amp
            synaptic = -ge * v + gi * (-80 * mV - v) : amp
            dm/dt = alpha_m * (1 - m) - beta_m * m : 1
            dh/dt = alpha_h * (1 - h) - beta_h * h : 1
            dn/dt = alpha_n * (1 - n) - beta_n * n : 1
            u = v / mV + 63 : 1
            alpha_m = 1.28 / exprel((13 - u) / 4) / ms : Hz
            beta_m = 1.4 / exprel((u - 40) / 5) / ms : Hz
            alpha_h = 0.128 * exp((17 - u) / 18) / ms : Hz
            beta_h = 4 / (1 + exp((40 - u) / 5)) / ms : Hz
            alpha_n = 0.16 / exprel((15 - u) / 5) / ms : Hz
            beta_n = 0.5 * exp((10 - u) / 40) / ms : Hz
            dge/dt = -ge / (5 * ms) : siemens
            dgi/dt = -gi / (10 * ms) : siemens
            fired : 1""",
            threshold="v > -20 * mV",
            reset="fired += 1",
            refractory=3 * ms,
            method="exponential_euler",
            name="cells",
        )
        cells.v = "(-65 + 5 * randn()) * mV"
        cells.ge, cells.gi = "(40 + 15 * randn()) * nS", "(200 + 120 * randn()) * nS"
        exciting = Synapses(cells[:3200], cells, on_pre="ge += 6 * nS")
        inhibiting = Synapses(cells[3200:], cells, on_pre="gi += 67 * nS")
        exciting.connect(p=0.02)
        inhibiting.connect(p=0.02)
        traces = StateMonitor(cells, "v", record=[0, 1, 2])
        return self.wired(300 * ms, cells, exciting, inhibiting, traces)


class BrunelHakim(Standard):
    """Brunel and Hakim (1999): noisy cells that inhibit each other, after various delays."""

    def build(self):
        cells = NeuronGroup(
            5000,
            """dv/dt = (25 * mV - v) / (20 * ms) + mV * xi / sqrt(20 * ms) : volt
            fired : 1""",
            threshold="v > 20 * mV",
            reset="v = 10 * mV; fired += 1",
            refractory=2 * ms,
            method="euler",
            name="cells",
        )
        cells.v = "10 * mV"
        inhibiting = Synapses(cells, cells, on_pre="v -= 0.1 * mV")
        inhibiting.connect(p=0.2)
        inhibiting.delay = "4 * ms * rand()"
        monitors = SpikeMonitor(cells), PopulationRateMonitor(cells)
        return self.wired(500 * ms, cells, inhibiting, *monitors)


class Stdp(Standard):
    """Song, Miller and Abbott (2000): Poisson inputs compete for each of 100 cells."""

    def build(self):
        inputs = PoissonGroup(1000, 15 * Hz)
        cells = NeuronGroup(
            100,
            """dv/dt = (-74 * mV - v - g * v) / (10 * ms) : volt
            dg/dt = -g / (5 * ms) : 1
            fired : 1""",
            threshold="v > -54 * mV",
            reset="v = -60 * mV; fired += 1",
            method="euler",
            name="cells",
        )
        cells.v = "-60 * mV"
        synapses = Synapses(
            inputs,
            cells,
            """w : 1
            dgain/dt = -gain / (20 * ms) : 1 (event-driven)
            dloss/dt = -loss / (20 * ms) : 1 (event-driven)""",
            on_pre="g_post += w; gain += 1e-4; w = clip(w - loss, 0, 0.01)",
            on_post="loss += 1.05e-4; w = clip(w + gain, 0, 0.01)",
            name="synapses",
        )
        synapses.connect()
        synapses.w = "0.01 * rand()"
        return self.wired(5 * second, cells, inputs, synapses, learned=[synapses.w])


class Vogels(Standard):
    """Vogels et al. (2011): inhibitory synapses learn to balance excitation."""

    def build(self):
        cells = NeuronGroup(
            2500,
            """dv/dt = (leak + synaptic + 200 * pA) / (200 * pF) : volt (unless refractory)
            leak = 10 * nS * (-60 * mV - v) : amp
            synaptic = -ge * v + gi * (-80 * mV - v) : amp
            dge/dt = -ge / (5 * ms) : siemens
            dgi/dt = -gi / (10 * ms) : siemens
            fired : 1""",
            threshold="v > -50 * mV",
            reset="v = -60 * mV; fired += 1",
            refractory=5 * ms,
            method="euler",
            name="cells",
        )
        cells.v = "(-60 + 10 * rand()) * mV"
        exciting = Synapses(cells[:2000], cells, on_pre="ge += 0.3 * nS")
        mutual = Synapses(cells[2000:], cells[2000:], on_pre="gi += 3 * nS")
        balancing = Synapses(
            cells[2000:],
            cells[:2000],
            """w : 1
            dsent/dt = -sent / (20 * ms) : 1 (event-driven)
            dseen/dt = -seen / (20 * ms) : 1 (event-driven)""",
            on_pre="sent += 1; w = clip(w + 0.01 * (seen - 0.12), 0, 100); gi += w * nS",
            on_post="seen += 1; w = clip(w + 0.01 * sent, 0, 100)",
            name="balancing",
        )
        for synapses in (exciting, mutual, balancing):
            synapses.connect(p=0.02)
        others = exciting, mutual, balancing, SpikeMonitor(cells[:2000])
        return self.wired(4 * second, cells, *others, learned=[balancing.w])


class DiehlCook(Standard):
    """Diehl and Cook (2015): 400 cells compete for pictures, which last 350 ms of each 500."""

    @property
    def shape(self):
        return 28, 28

    def trials(self):
        """Forty pictures with as much ink as a handwritten digit."""
        return np.random.default_rng(0).random((40, *self.shape)) < 0.13, np.arange(40)

    def build(self):
        retina = NeuronGroup(
            784,
            "x : 1",
            threshold="rand() < x * 64 * Hz * dt * int(t % (500 * ms) < 350 * ms)",
            name="retina",
        )
        conductances = """
            dge/dt = -ge / ms : 1
            dgi/dt = -gi / (2 * ms) : 1"""
        cells = NeuronGroup(
            400,
            """dv/dt = (-65 * mV - v + synaptic) / (100 * ms) : volt (unless refractory)
            synaptic = -ge * v + gi * (-100 * mV - v) : volt
            dtheta/dt = -theta / (1e4 * second) : volt
            fired : 1"""
            + conductances,
            threshold="v > -52 * mV + theta",
            reset="v = -65 * mV; theta += 0.05 * mV; fired += 1",
            refractory=5 * ms,
            method="euler",
            name="cells",
        )
        rivals = NeuronGroup(
            400,
            """dv/dt = (-60 * mV - v + synaptic) / (10 * ms) : volt (unless refractory)
            synaptic = -ge * v + gi * (-85 * mV - v) : volt"""
            + conductances,
            threshold="v > -40 * mV",
            reset="v = -45 * mV",
            refractory=2 * ms,
            method="euler",
        )
        cells.v, rivals.v = "-65 * mV", "-60 * mV"
        exciting = Synapses(cells, rivals, on_pre="ge += 10.4")
        inhibiting = Synapses(rivals, cells, on_pre="gi += 17")
        exciting.connect(j="i")
        inhibiting.connect("i != j")
        seeing = Synapses(
            retina,
            cells,
            """w : 1
            dearly/dt = -early / (20 * ms) : 1 (event-driven)
            dfast/dt = -fast / (20 * ms) : 1 (event-driven)
            dslow/dt = -slow / (40 * ms) : 1 (event-driven)""",
            on_pre="ge += w; early = 1; w = clip(w - 1e-4 * fast, 0, 1)",
            on_post="w = clip(w + 0.01 * early * slow, 0, 1); fast = 1; slow = 1",
            name="seeing",
        )
        seeing.connect()
        seeing.w, seeing.delay = "0.3 * rand()", "10 * ms * rand()"
        others = rivals, exciting, inhibiting, seeing, SpikeMonitor(cells)
        return self.wired(500 * ms, cells, *others, retina=retina, learned=[seeing.w])


NETWORKS = Cuba, CobaHH, BrunelHakim, Stdp, Vogels, DiehlCook
