"""Networks with other cells, integrators, noise and inputs than the standard ones."""

import numpy as np
from brian2 import (
    Hz,
    NeuronGroup,
    PoissonGroup,
    PoissonInput,
    PopulationRateMonitor,
    SpikeMonitor,
    StateMonitor,
    Synapses,
    TimedArray,
    ms,
    mV,
    nA,
    nS,
    second,
)
from standard_networks import Standard


def counting(size, model, threshold, reset, method, **how):
    how |= {"threshold": threshold, "reset": f"fired += 1; {reset}".strip("; "), "name": "cells"}
    return NeuronGroup(size, f"{model}\nfired : 1", method, **how)


def sparse(source, target, share, *model, **how):
    synapses = Synapses(source, target, *model, **how)
    synapses.connect(p=share)
    return synapses


class PoissonDriven(Standard):
    """As in Brunel (2000)."""

    def build(self):
        model = "dv/dt = -v / (20 * ms) : volt (unless refractory)"
        cells = counting(5000, model, "v > 20 * mV", "v = 10 * mV", "exact", refractory=2 * ms)
        exciting = sparse(cells[:4000], cells, 0.1, on_pre="v += 0.1 * mV", delay=1.5 * ms)
        inhibiting = sparse(cells[4000:], cells, 0.1, on_pre="v -= 0.6 * mV", delay=1.5 * ms)
        drive = PoissonInput(cells, "v", 400, 37.5 * Hz, 0.1 * mV)
        monitors = SpikeMonitor(cells[:50]), PopulationRateMonitor(cells)
        return self.wired(300 * ms, cells, exciting, inhibiting, drive, *monitors)


class Izhikevich(Standard):
    def build(self):
        model = """dv/dt = (0.04 * v**2 + 5 * v + 140 - u + I + bias) / ms : 1
            du/dt = a * (0.2 * v - u) / ms : 1
            dI/dt = -I / (5 * ms) : 1
            a : 1 (constant)
            bias : 1 (constant)"""
        cells = counting(2000, model, "v > 30", "v = -65; u += 8", "rk2")
        cells.a, cells.v, cells.u, cells.bias = "0.02 + 0.02 * rand()", -65, -13, "2 + 2 * rand()"
        mutual = sparse(cells, cells, 0.05, "w : 1", on_pre="I += w")
        mutual.w, mutual.delay = "0.3 * rand() * (1 - 5 * int(i >= 1600))", "(1 + 19 * rand()) * ms"
        noise = PoissonGroup(1000, 10 * Hz)
        driving = sparse(noise, cells, 0.05, on_pre="I += 0.7")
        return self.wired(1 * second, cells, mutual, noise, driving, SpikeMonitor(cells))


class AdEx(Standard):
    def build(self):
        model = """dv/dt = (own + wave(t) - w - g * v) / (281 * pF) : volt (unless refractory)
            own = 30 * nS * (-70.6 * mV - v + 2 * mV * exp((v / mV + 50.4) / 2)) : amp
            dw/dt = (4 * nS * (v + 70.6 * mV) - w) / (144 * ms) : amp
            dg/dt = -g / (5 * ms) : siemens"""
        wave = TimedArray((0.65 + 0.2 * np.sin(np.arange(1000) / 30)) * nA, dt=1 * ms)
        how = {"refractory": 2 * ms, "namespace": {"wave": wave}}
        cells = counting(2000, model, "v > -50 * mV", "v = -70.6 * mV; w += 80 * pA", "rk4", **how)
        cells.v = "(-70 + 15 * rand()) * mV"
        mutual = sparse(cells, cells, 0.02, on_pre="g += 0.1 * nS")
        return self.wired(400 * ms, cells, mutual, StateMonitor(cells, ["v", "w"], range(20)))


class MorrisLecar(Standard):
    def build(self):
        model = """dv/dt = (I - 2 * (v + 60) - calcium - 8 * n * (v + 84) - g * v) / (20 * ms) : 1
            calcium = 2.2 * (1 + tanh((v + 1.2) / 18)) * (v - 120) : 1
            dn/dt = 0.04 / ms * cosh((v - 2) / 60) * (0.5 * (1 + tanh((v - 2) / 30)) - n) : 1
            dg/dt = -g / (5 * ms) : 1
            I : 1 (constant)"""
        cells = counting(1000, model, "v > 10", "", "rk4", refractory="v > 0")
        cells.I, cells.v = "90 + 30 * rand()", -60
        mutual = sparse(cells, cells, 0.1, on_pre="g += 0.01", delay=2 * ms)
        return self.wired(200 * ms, cells, mutual, SpikeMonitor(cells))


class Unreliable(Standard):
    """Two kinds of noise, a rhythm, and synapses that tire and sometimes fail."""

    def build(self):
        model = """dv/dt = (1.1 - v + x + rhythm) / (10 * ms) + 0.1 * v * xi_1 / sqrt(10 * ms) : 1
            dx/dt = -x / (5 * ms) + 0.2 * xi_2 / sqrt(5 * ms) : 1
            rhythm = 0.2 * sin(2 * pi * 8 * Hz * t + phase) : 1
            phase : 1 (constant)"""
        cells = counting(2000, model, "v > 1", "v = 0", "heun")
        cells.phase = "6 * rand()"
        tiring = """du/dt = (0.2 - u) / (100 * ms) : 1 (event-driven)
            dr/dt = (1 - r) / (300 * ms) : 1 (event-driven)"""
        release = "u += 0.2 * (1 - u); x_post -= 0.01 * u * r * int(rand() < 0.8); r *= 1 - u"
        mutual = sparse(cells, cells, 0.02, tiring, on_pre=release)
        return self.wired(300 * ms, cells, mutual, SpikeMonitor(cells))


class Tabulated(Standard):
    """Rates and currents come from tables with a column for each cell."""

    def build(self):
        rng = np.random.default_rng(0)
        film = TimedArray(rng.random((100, 500)) * 40 * Hz, dt=10 * ms)
        how = {"namespace": {"current": TimedArray(rng.random((1000, 1000)) * 2, dt=1 * ms)}}
        model = """dv/dt = (current(t, i) + g - v) / tau : 1 (unless refractory)
            dg/dt = -g / (5 * ms) : 1
            tau : second (constant)"""
        cells = counting(1000, model, "v > 1.2", "v = 0", "euler", refractory=2 * ms, **how)
        cells.tau = "(10 + 10 * rand()) * ms"
        inputs = PoissonGroup(500, "film(t, i)", namespace={"film": film})
        driving = sparse(inputs, cells, 0.1, "w : 1", on_pre="g += w")
        driving.w = "0.15 * rand()"
        monitors = StateMonitor(cells, "v", True, dt=1 * ms), SpikeMonitor(inputs)
        return self.wired(1 * second, cells, inputs, driving, *monitors)


class Diverse(Standard):
    """Each cell has its own time constants, and two parts of the group get different inputs."""

    def build(self):
        model = """dv/dt = (0.5 - v) / tau : 1 (unless refractory)
            tau : second (constant)
            pause : second (constant)"""
        cells = counting(2000, model, "v > 1", "v = 0", "exact", refractory="pause")
        cells.tau, cells.pause = "(10 + 10 * rand()) * ms", "(1 + 2 * rand()) * ms"
        mutual = sparse(cells, cells, 0.05, on_pre="v -= 0.002")
        mutual.delay = "5 * ms * rand()"
        many = PoissonInput(cells[:1500], "v", 10000, 8 * Hz, 0.0005)
        few = PoissonInput(cells[1500:], "v", 100, 20 * Hz, 0.02)
        return self.wired(500 * ms, cells, mutual, many, few, PopulationRateMonitor(cells))


class Rates(Standard):
    def build(self):
        model = "dx/dt = (total - x) / (10 * ms) : 1\nr = tanh(x) : 1\ntotal : 1"
        cells = counting(500, model, "rand() < 20 * Hz * dt * (1 + r)", "", "euler")
        cells.x = "randn()"
        mutual = sparse(cells, cells, 0.1, "total_post = w * r_pre : 1 (summed)\nw : 1")
        mutual.w = "0.2 * randn()"
        return self.wired(200 * ms, cells, mutual)


class Nmda(Standard):
    """As in Wang (2002), each synapse has equations of its own. There are gap junctions too."""

    def build(self):
        model = """dv/dt = (leak - g * v - slow + gap) / (0.5 * nF) : volt (unless refractory)
            leak = 25 * nS * (-70 * mV - v) : amp
            slow = 0.01 * nS * nmda * v / (1 + exp(-0.062 * v / mV) / 3.57) : amp
            dg/dt = -g / (2 * ms) : siemens
            nmda : 1
            gap : amp"""
        cells = counting(400, model, "v > -50 * mV", "v = -55 * mV", "rk2", refractory=2 * ms)
        cells.v = -60 * mV
        channels = """nmda_post = w * s : 1 (summed)
            ds/dt = -s / (100 * ms) + 0.5 / ms * x * (1 - s) : 1 (clock-driven)
            dx/dt = -x / (2 * ms) : 1 (clock-driven)
            w : 1"""
        slow = sparse(cells, cells, 0.2, channels, on_pre="x += 1", method="euler", delay=0.5 * ms)
        slow.w = 1
        gaps = sparse(cells, cells, 0.05, "gap_post = 0.01 * nS * (v_pre - v_post) : amp (summed)")
        drive = PoissonInput(cells, "g", 1000, 2.4 * Hz, 2.1 * nS)
        return self.wired(500 * ms, cells, slow, gaps, drive)


OTHERS = PoissonDriven, Izhikevich, AdEx, MorrisLecar, Unreliable, Tabulated, Diverse, Rates, Nmda
