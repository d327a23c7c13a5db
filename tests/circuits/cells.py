"""Cells that do not ship, pasted as Brian2 users write them."""

from brian2 import Equations, Mohm, cm, ms, msiemens, mV, nS, pF, uF

from perceptlab.circuits import Spiking


class Squid(Spiking):
    neuron = Equations("""
        dV/dt = (gNa*m**3*h*(115*mV - V) + gK*n**4*(-12*mV - V) + gl*(10.6*mV - V) + J) / Cm : volt
        dm/dt = (1/exprel((25*mV - V)/(10*mV))*(1 - m) - 4*exp(-V/(18*mV))*m) / ms : 1
        dn/dt = (0.1/exprel((10*mV - V)/(10*mV))*(1 - n) - 0.125*exp(-V/(80*mV))*n) / ms : 1
        dh/dt = (0.07*exp(-V/(20*mV))*(1 - h) - h/(exp((30*mV - V)/(10*mV)) + 1)) / ms : 1
        J : amp/meter**2
    """)
    threshold = refractory = "V > 40*mV"
    namespace = dict(
        gNa=120 * msiemens / cm**2,
        gK=36 * msiemens / cm**2,
        gl=0.3 * msiemens / cm**2,
        Cm=1 * uF / cm**2,
    )
    method, voltage, input = "exponential_euler", "V", "J"
    initial = dict(m=0.05, n=0.32, h=0.6)


class FastSpiking(Spiking):
    neuron = """dv/dt = (0.04*v**2 + 5*v + 140 - u + I)/ms : 1
        du/dt = a*(b*v - u)/ms : 1
        I : 1"""
    threshold, reset, input, dt = "v >= 30", "v = c; u += d", "I", 0.5 * ms
    namespace = dict(a=0.1, b=0.2, c=-65, d=2)
    initial = dict(v=-65, u=-13)


class Chattering(FastSpiking):
    namespace = dict(a=0.02, b=0.2, c=-50, d=2)


class Leaky(Spiking):
    neuron = "dvm/dt = (-70*mV - vm + R*current)/tau : volt (unless refractory)\ncurrent : amp"
    threshold, reset, refractory = "vm > -50*mV", "vm = -60*mV", 5 * ms
    namespace, initial = dict(R=100 * Mohm, tau=10 * ms), dict(vm=-70 * mV)
    method, voltage, input = "exact", "vm", "current"


class Quadratic(Spiking):
    neuron = """dv/dt = (k*(v - vr)*(v - vt) - s + Isyn)/C : volt
        ds/dt = (-2*nS*(v - vr) - s)/(33*ms) : amp
        Isyn : amp"""
    threshold, reset, input, method = "v > 35*mV", "v = -50*mV; s += 0.1*nA", "Isyn", "rk2"
    namespace = dict(k=0.7 * nS / mV, vr=-60 * mV, vt=-40 * mV, C=100 * pF)
    initial = dict(v=-60 * mV)
