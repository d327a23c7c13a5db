"""Plain Brian2 networks, a feature at a time. Each function gives its objects."""

import numpy as np
from brian2 import (
    BinomialFunction,
    EventMonitor,
    Function,
    Hz,
    NeuronGroup,
    PoissonGroup,
    PoissonInput,
    PopulationRateMonitor,
    SpikeGeneratorGroup,
    SpikeMonitor,
    StateMonitor,
    Synapses,
    TimedArray,
    check_units,
    implementation,
    linked_var,
    ms,
    mV,
)
from brian2.core.functions import DEFAULT_FUNCTIONS

LEAKY = "dv/dt = (drive - v) / (10 * ms) : 1 (unless refractory)\ndrive : 1"


def cells(size=12, model="", **how):
    how = {"threshold": "v > 1", "reset": "v = 0", "refractory": 1 * ms, "method": "exact"} | how
    group = NeuronGroup(size, f"{LEAKY}\n{model}", **how)
    group.drive, group.v = "1.2 + 2 * rand()", "rand()"
    return group


def integrated_by(method):
    def network():
        model = {
            "exact": "dv/dt = (rest - v) / tau : volt",
            "heun": "dv/dt = (rest - v) / tau + 0.1 * v * xi / tau**0.5 : volt",
            "milstein": "dv/dt = (rest - v) / tau + 0.1 * v * xi / tau**0.5 : volt",
            "euler": "dv/dt = (u * mV - v) / tau + mV * xi_1 / tau**0.5 : volt\n"
            "du/dt = xi_2 / tau**0.5 : 1",
        }.get(method, "dv/dt = (rest - v - g * v) / tau : volt\ndg/dt = (v / rest - g) / tau : 1")
        group = NeuronGroup(5, model, method=method, namespace={"tau": 7 * ms, "rest": -60 * mV})
        group.v = "-70 * mV * rand()"
        return group, StateMonitor(group, "v", True)

    network.__name__ = method
    return network


def hodgkin_huxley():
    model = """
        dv/dt = (0.3 * (10.6 - v) + 120 * m**3 * h * (115 - v) - 36 * n**4 * (v + 12) + I) / ms : 1
        dm/dt = (1 / exprel((25 - v) / 10) * (1 - m) - 4 * exp(-v / 18) * m) / ms : 1
        dn/dt = (0.1 / exprel((10 - v) / 10) * (1 - n) - 0.125 * exp(-v / 80) * n) / ms : 1
        dh/dt = (0.07 * exp(-v / 20) * (1 - h) - h / (exp((30 - v) / 10) + 1)) / ms : 1
        I : 1
    """
    group = NeuronGroup(4, model, "exponential_euler", threshold="v > 50", refractory="v > 50")
    group.I, group.h = "5 * i", 0.6
    return group, SpikeMonitor(group, "v")


def several_clocks():
    fast, slow = cells(model="tally : 1"), cells(dt=0.3 * ms)
    fast.run_regularly("tally += v + t / ms", dt=0.7 * ms, when="end")
    return fast, slow, StateMonitor(fast, ["v", "tally"], [1, 3], dt=1 * ms), SpikeMonitor(slow)


def plastic(connect, delay="3 * ms * rand()", part=slice(None)):
    def network():
        source, target = cells(), cells()
        synapses = Synapses(
            source[part],
            target[part],
            "w : 1\ndx/dt = -x / (9 * ms) : 1 (event-driven)\n"
            "dy/dt = -y / (7 * ms) : 1 (event-driven)",
            on_pre="v_post += 0.1 * w\nx += 1\nw = clip(w - 0.01 * y, 0, 1)",
            on_post="y += 1\nw = clip(w + 0.01 * x + 0.001 * (i - j), 0, 1)",
        )
        synapses.connect(**connect)
        synapses.w, synapses.delay = "rand()", delay
        return (
            source,
            target,
            synapses,
            SpikeMonitor(target[part]),
            PopulationRateMonitor(source[part]),
        )

    network.__name__ = f"{connect}, delays of {delay}, {part}"
    return network


def summed_both_ways():
    source, target = cells(model="sent : 1"), cells(8, "got : 1\nall_got : 1")
    sparse = Synapses(source, target[2:], "got_post = w * v_pre : 1 (summed)\nw : 1")
    model = "all_got_post = w * v_pre : 1 (summed)\nsent_pre = w * v_post : 1 (summed)"
    dense = Synapses(
        source[4:], target, model + "\ndw/dt = v_pre / second : 1 (clock-driven)", method="euler"
    )
    sparse.connect(p=0.5)
    dense.connect()
    sparse.w = dense.w = "rand()"
    return source, target, sparse, dense


def an_infinite_weight_and_a_silent_input():
    source, target = NeuronGroup(3, "x : 1"), NeuronGroup(3, "total : 1")
    synapses = Synapses(source, target, "total_post = w * x_pre : 1 (summed)\nw : 1")
    synapses.connect()
    synapses.w, source.x = "j + 0.5", [0, 1, 1]
    synapses.run_regularly("w *= 1 + 1e9 * int(i == 0 and j == 1)")
    return source, target, synapses


def linked_variables():
    source = cells(model="level : 1 (shared)")
    source.run_regularly("level = sin(t / ms) + rand()")
    reader = NeuronGroup(
        4, "du/dt = (seen + mine - u) / ms : 1\nseen : 1 (linked)\nmine : 1 (linked)", "euler"
    )
    reader.seen, reader.mine = (
        linked_var(source, "level"),
        linked_var(source, "v", index=[7, 0, 0, 3]),
    )
    return source, reader


def timed_arrays():
    names = {
        "one": TimedArray(np.arange(9.0), 3 * ms),
        "two": TimedArray(np.sin(np.arange(21)).reshape(7, 3) * mV, 2 * ms),
    }
    return (
        NeuronGroup(
            3, "dv/dt = (one(t) * mV + two(t, i) - v) / ms : volt", "euler", namespace=names
        ),
    )


def inputs():
    poisson = PoissonGroup(20, "(100 + 20 * i) * Hz")
    listed = SpikeGeneratorGroup(3, [0, 2, 1, 0], [0, 1, 1, 4] * ms, period=6 * ms)
    target = cells()
    joined = [
        Synapses(each, target, on_pre="v += 0.2 * int(rand() < 0.7)", delay=delay * ms)
        for each, delay in ((poisson, 1), (listed, 0))
    ]
    for each in joined:
        each.connect(p=0.6)
    few, many = (PoissonInput(target, "drive", n, 500 * Hz, 1e-4) for n in (3, 3000))
    return poisson, listed, target, few, many, *joined, SpikeMonitor(poisson, record=False)


def a_function_in_cpp():
    @implementation(
        "cpp", "#include <numeric>\ndouble soft(double x) { return x / (1 + fabs(x)); }"
    )
    @check_units(x=1, result=1)
    def soft(x):
        return x / (1 + np.abs(x))

    return (NeuronGroup(3, "dv/dt = soft(i - v) / ms : 1", "rk4", namespace={"soft": soft}),)


def events_and_types():
    model = "tally : integer\nodd : boolean\nheld = rand() : 1 (constant over dt)"
    group = cells(
        model=model, events={"half": "v > 0.5 and not odd"}, refractory="(1 + i % 3) * ms"
    )
    group.run_on_event(
        "half", "tally += 1 + int(held > 0.5); odd = tally % 2 == 1 or tally // 3 > 2"
    )
    synapses = Synapses(group, group, on_pre={"up": "odd_post = False"}, on_event={"up": "spike"})
    synapses.connect(j="i")
    early = SpikeMonitor(group, when="start")
    return (
        group,
        synapses,
        early,
        EventMonitor(group, "half", "tally"),
        StateMonitor(group, "odd", True),
    )


def at_listed_times():
    group = cells(model="tally : 1")
    group.run_at("tally += v + t / ms", [0, 1.25, 3, 12.35, 20] * ms)
    group.run_at("drive *= 1.1", [3, 31] * ms, when="end")
    return group, SpikeMonitor(group)


def synapses_onto_synapses():
    source, glia = cells(), cells(4, "load : 1")
    first = Synapses(source, source, "w : 1", on_pre="v_post += 0.01 * w")
    first.connect(p=0.3)
    onto = Synapses(glia, first, on_pre="w_post += 0.1")
    back = Synapses(first, glia, "load_post = w_pre : 1 (summed)")
    onto.connect(p=0.5)
    back.connect()
    return source, glia, first, onto, back, StateMonitor(first, "w", [0, 2])


def names_like_ours_and_integers_that_overflow():
    source, target = cells(), cells(model="Events : 1\nrun : 1")
    synapses = Synapses(
        source,
        target,
        """dpre/dt = -pre / (9 * ms) : 1 (event-driven)
        dpost/dt = -post / (7 * ms) : 1 (event-driven)
        idx : 1
        hashed : integer
        run_post = (i + 3) * 1000003 * (j + 5) * 1009 * int(v_pre > 0.5) : 1 (summed)""",
        on_pre="pre += 1; long = post; new = long + 1; Events_post += new; idx = i * 1073741825",
        on_post="post += pre",
    )
    synapses.connect()
    synapses.run_regularly("hashed = (i * 1103515245 + j * 987654321) % 1000")
    return source, target, synapses


def a_draw_for_each_synapse():
    source, target = NeuronGroup(10, "r : 1"), NeuronGroup(9, "x : 1\ny : 1")
    model = "x_post = poisson(r_pre) : 1 (summed)\ny_post = r_pre * hits() : 1 (summed)"
    synapses = Synapses(source, target, model, namespace={"hits": BinomialFunction(9, 0.8)})
    synapses.connect()
    source.r = "0.5 * (i + 1)"
    return source, target, synapses


FEATURES = [
    *map(integrated_by, ("exact", "euler", "rk2", "rk4", "exponential_euler", "heun", "milstein")),
    hodgkin_huxley,
    several_clocks,
    plastic({}, "0 * ms"),
    plastic({}),
    plastic({"p": 0.4, "n": 2}),
    plastic({"p": 0.4, "n": 2}, "0 * ms", slice(2, 11)),
    plastic({"condition": "i // 3 == j // 3"}, "0 * ms", slice(3, 9)),
    plastic({"i": [5, 0, 5], "j": [1, 1, 0]}, "2 * ms", slice(4, 11)),
    summed_both_ways,
    an_infinite_weight_and_a_silent_input,
    linked_variables,
    timed_arrays,
    inputs,
    a_function_in_cpp,
    events_and_types,
    synapses_onto_synapses,
    names_like_ours_and_integers_that_overflow,
    a_draw_for_each_synapse,
]


def _jitter():
    """A user's function that is not stateless, in both languages."""

    def in_python(width, indices):
        return width * (np.random.rand(np.size(indices)) - 0.5)  # noqa: NPY002

    jitter = Function(in_python, arg_units=[1], return_unit=1, stateless=False, auto_vectorise=True)
    jitter.implementations.add_implementation("numpy", in_python)
    jitter.implementations.add_implementation(
        "cpp",
        "double jitter(double width, int index) { return width * (_rand(index) - 0.5); }",
        dependencies={"rand": DEFAULT_FUNCTIONS["rand"]},
    )
    return jitter


DRAWS = "rand()", "randn()", "poisson(gain)", "hits()", "jitter(gain)"
TERMS = "w * v_pre", "w + v_post", "w * tanh(gain_pre * v_pre)", "exp(-seen_post) * gain", *DRAWS
MORE_OF_A_CELL = """got : 1
    tally : integer
    gain : 1 (constant)
    level : 1 (constant, shared)
    seen : 1 (linked)"""


def at_random(number):
    """Groups, parts of them, links, events, wiring, delays and code, all chosen by the seed."""

    def network():
        rng = np.random.default_rng(number)
        names = {"hits": BinomialFunction(7, rng.choice([0.1, 0.9])), "jitter": _jitter()}

        def one_of(*choices):
            return choices[rng.integers(len(choices))]

        def part_of(group):
            is_indexed = group.variables.indices["seen"] != "0"  # then Brian2 has no subgroups
            return group if is_indexed else group[int(rng.integers(3)) :]

        events = {"high": "v > 0.8 * level and tally % 3 < 2"}
        sizes = rng.integers(4, 13, 2)
        groups = [cells(int(n), MORE_OF_A_CELL, events={**events}, namespace=names) for n in sizes]
        objects = [*groups, *map(SpikeMonitor, groups), EventMonitor(groups[0], "high", "got")]
        for group, other in (groups, groups[::-1]):
            places = rng.integers(len(other), size=len(group))
            linked = one_of(*[("level", None)] * 2, ("v", places), ("gain", places))
            group.seen = linked_var(other, linked[0], index=linked[1])
            group.gain, group.level = "0.5 + rand()", rng.uniform(0.9, 1.1)
            group.run_on_event("high", f"tally += int({one_of(*DRAWS)} > 0.3 * seen)")
            group.run_regularly(f"{one_of('v', 'drive')} += 0.002 * {one_of(*DRAWS)}", dt=0.5 * ms)
        for target in groups:
            on_pre = one_of("v_post += 0.1 * w * gain", f"w *= 1 + 0.01 * {one_of(*DRAWS)}")
            model = f"w : 1\ngain_of_w : 1 (constant)\ngot_post = {one_of(*TERMS)} : 1 (summed)"
            synapses = Synapses(
                part_of(one_of(*groups)),
                part_of(target),
                model,
                on_pre=on_pre,
                on_post=one_of(None, "w += 0.01 * gain_of_w * got_post / (1 + w**2)"),
                on_event=one_of("spike", "high"),
                namespace=names,
            )
            synapses.connect(p=one_of(0.5, 1.0))
            synapses.w = synapses.gain_of_w = "rand()"
            synapses.delay = f"{one_of(0, 2)} * ms * rand()"
            objects.append(synapses)
        glia = cells(3, "load : 1")
        onto = Synapses(glia, synapses, on_pre="w_post += 0.01 * gain_of_w_post")
        term = one_of("w_pre", "sin(w_pre)", "w_pre * rand()")
        back = Synapses(synapses, glia, f"load_post = {term} : 1 (summed)")
        onto.connect(p=one_of(0.5, 1.0))
        back.connect(p=one_of(0.5, 1.0))
        onto.delay = f"{one_of(0, 1)} * ms * rand()"
        return [*objects, glia, onto, back]

    network.__name__ = f"random {number}"
    return network
