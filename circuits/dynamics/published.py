"""Cells from the literature, each as its paper gives it. The circuit scales itself to them."""

from collections.abc import Mapping
from typing import Any, ClassVar

from brian2 import ms, mV, nA, nS, pF, uS

from perceptlab.circuits.dynamics.spiking import Spiking


class Adex(Spiking):
    """The adaptive exponential cell of Brette and Gerstner (2005), regular spiking.

    It takes the place of the principal cells of `Spiking`, which has the other parameters. The
    time step is 0.1 ms. Its constants are given with their units.

    Parameters
    ----------
    C, gL, EL
        The capacitance (281 pF), leak conductance (30 nS) and resting potential (-70.6 mV).
    VT, DeltaT
        The threshold (-50.4 mV) and the sharpness (2 mV) of the exponential upswing.
    a, b, tauw
        The adaptation's coupling to voltage (4 nS), jump at a spike (0.0805 nA) and time constant
        (144 ms).

    Examples
    --------
    >>> from brian2 import nA
    >>> more_adapting = Adex(b=0.1 * nA)
    """

    neuron = """
        dv/dt = (gL * (EL - v) + gL * DeltaT * exp((v - VT) / DeltaT) + I - w) / C : volt
        dw/dt = (a * (v - EL) - w) / tauw : amp
        I : amp
    """
    threshold = "v > VT + 5 * DeltaT"
    reset = "v = EL; w += b"
    method = "euler"
    namespace: ClassVar[Mapping[str, Any]] = {
        **{"C": 281 * pF, "gL": 30 * nS, "EL": -70.6 * mV, "VT": -50.4 * mV, "DeltaT": 2 * mV},
        **{"tauw": 144 * ms, "a": 4 * nS, "b": 0.0805 * nA},
    }
    initial: ClassVar[Mapping[str, Any]] = {"v": "EL"}
    input = "I"


class Izhikevich(Spiking):
    """The simple model of Izhikevich (2003), regular spiking.

    It takes the place of the principal cells of `Spiking`, which has the other parameters. The
    time step is 0.1 ms.

    Parameters
    ----------
    a, b
        The recovery variable's rate per ms (0.02), and its coupling to voltage (0.2).
    c, d
        The voltage after a spike (-65 mV), and the recovery variable's jump then (8 mV).

    Examples
    --------
    >>> fast_spiking = Izhikevich(a=0.1, d="2 mV")
    """

    neuron = """
        dv/dt = (0.04 * v**2 / mV + 5 * v + 140 * mV - u + I) / ms : volt
        du/dt = a * (b * v - u) / ms : volt
        I : volt
    """
    threshold = "v >= 30 * mV"
    reset = "v = c; u += d"
    method = "euler"
    namespace: ClassVar[Mapping[str, Any]] = {"a": 0.02, "b": 0.2, "c": -65 * mV, "d": 8 * mV}
    initial: ClassVar[Mapping[str, Any]] = {"v": -70 * mV, "u": "b * v"}
    input = "I"


class HodgkinHuxley(Spiking):
    """Sodium and potassium channels of the Hodgkin-Huxley kind, after Traub and Miles (1991).

    It takes the place of the principal cells of `Spiking`, which has the other parameters. The
    time step is 0.1 ms. Its constants are given with their units.

    Parameters
    ----------
    Cm
        The capacitance (200 pF).
    gl, gna, gk
        The leak (10 nS), and the greatest sodium (20 uS) and potassium (6 uS) conductances.
    El, ENa, EK
        Their reversal potentials (-70, 50 and -90 mV).
    VT
        The voltage from which the channels' rates are reckoned (-63 mV). It sets the threshold.

    Examples
    --------
    >>> less_potassium = HodgkinHuxley(gk="5 uS")
    """

    neuron = """
        dv/dt = (gl * (El - v) + gna * m**3 * h * (ENa - v) + gk * n**4 * (EK - v) + I) / Cm : volt
        dm/dt = (1.28 / exprel((13 - u) / 4) * (1 - m) - 1.4 / exprel((u - 40) / 5) * m) / ms : 1
        dn/dt = (0.16 / exprel((15 - u) / 5) * (1 - n) - 0.5 * exp((10 - u) / 40) * n) / ms : 1
        dh/dt = (0.128 * exp((17 - u) / 18) * (1 - h) - 4 / (1 + exp((40 - u) / 5)) * h) / ms : 1
        u = (v - VT) / mV : 1
        I : amp
    """
    threshold = refractory = "v > -20 * mV"
    namespace: ClassVar[Mapping[str, Any]] = {
        **{"Cm": 200 * pF, "gl": 10 * nS, "gna": 20 * uS, "gk": 6 * uS},
        **{"El": -70 * mV, "ENa": 50 * mV, "EK": -90 * mV, "VT": -63 * mV},
    }
    method = "exponential_euler"
    initial: ClassVar[Mapping[str, Any]] = {"v": "El", "h": 1}
    input = "I"
