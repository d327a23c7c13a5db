"""Published kinds of rule, written from their equations as Brian2 users write them."""

from brian2 import ms, mV, nS, second

from perceptlab.circuits import SpikeRule


class Depressing(SpikeRule):
    """Tsodyks and Markram (1997): a spike uses a share of the resources, which then recover."""

    traces = "dready/dt = (1 - ready) / (200*ms) : 1 (event-driven)\nw : 1"
    on_pre = """
        released = use * ready  # a name that the circuit's cells have too
        ready -= released
        g_post += w * released
    """
    initial = dict(ready=1)
    use: float = 0.5


class Balancing(SpikeRule):
    """Vogels et al. (2011), whose weights go far above 1."""

    traces = """w : 1
        dx/dt = -x / tau : 1 (event-driven)
        dy/dt = -y / tau : 1 (event-driven)"""
    on_pre = "x += 1; w = clip(w + eta * (y - 2 * 3*Hz * tau), 0, gmax); g_gaba += w * nS"
    on_post = "y += 1; w = clip(w + eta * x, 0, gmax)"
    namespace = dict(tau=20 * ms, gmax=100)
    eta: float = 0.2


class Nearest(SpikeRule):
    """Diehl and Cook (2015), with the cell's slow threshold and a delay for each synapse."""

    traces = """w : siemens
        dpre/dt = -pre / (20*ms) : 1 (event-driven)
        dpost/dt = -post / (40*ms) : 1 (event-driven)"""
    on_pre = "ge_post += w; pre = 1; w = clip(w - 0.01*nS * post, 0*nS, 2*nS)"
    on_post = "w = clip(w + 0.1*nS * pre * post - 0.01*nS * theta_post, 0*nS, 2*nS); post = 1"
    post_equations, post_reset = "dtheta/dt = -theta / (100*second) : 1", "theta += 0.05"
    memory = dict(theta=0.1)
    delay, full_weight = "rand() * 5*ms", 2 * nS


class Calcium(SpikeRule):
    """Graupner and Brunel (2012): calcium pushes a noisy, bistable efficacy up or down."""

    traces = """
        drho/dt = (-rho*(1 - rho)*(0.5 - rho) + 320*(1 - rho)*up - 200*rho*down
                   + 2.8*sqrt(tau*(up + down))*xi) / tau : 1 (clock-driven)
        dc/dt = -c / (20*ms) : 1 (clock-driven)
        up = int(c > 1.3) : 1
        down = int(c > 1) : 1
        w = 0.2 + 0.8*rho : 1
        tau : second (shared, constant)"""
    on_pre = dict(influx="c += 1", send="v_post += w")
    on_post = "c += 2"
    delay = dict(influx=14 * ms)
    method, weight, initial = "heun", "rho", dict(tau=150 * second)


class Voltage(SpikeRule):
    """Clopath et al. (2010), with filtered voltages on the cell and a trace on its input."""

    traces = "w_ampa : 1"
    on_pre = """g_ampa_post += w_ampa * g_max
        w_ampa = clip(w_ampa - 1e-3 * clip(slow_post - E_L, 0*mV, inf*mV) / mV, 0, 1)"""
    on_post = "w_ampa = clip(w_ampa + 1e-3 * x_pre * clip(fast - E_L, 0*mV, inf*mV) / mV, 0, 1)"
    post_equations = """dslow/dt = (v - slow) / (40*ms) : volt
        dfast/dt = (v - fast) / (7*ms) : volt"""
    pre_equations, pre_reset = "dx/dt = -x / (15*ms) : 1", "x += 1"
    namespace, initial = dict(E_L=-70 * mV, g_max=50 * nS), dict(slow="E_L", fast="E_L")
    weight = "w_ampa"


class Flowing(SpikeRule):
    """Tsodyks, Pawelzik and Markram (1998): the active resources carry a summed current."""

    traces = """dx/dt = (1 - x - y) / (800*ms) : 1 (clock-driven)
        dy/dt = -y / (3*ms) : 1 (clock-driven)
        I_post = 250 * pA * y : amp (summed)"""
    on_pre = "y += 0.5 * x; x *= 0.5"
    initial, method = dict(x=1), "euler"
