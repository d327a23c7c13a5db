"""Times every command and entry point: `python tests/benchmarks/interfaces.py [NAME...]`.

`--against PYTHON` also times the perceptlab of another environment, and gives the ratios.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import numpy as np
import psutil

FOLDERS = (Path(f"out{number}") for number in count())
PERCEPTLAB = str(Path(sys.executable).with_name("perceptlab"))
REPEATS = 3
MEASURES = {}


def measure(function):
    MEASURES[function.__name__] = function
    return function


def seconds(work, repeats=REPEATS):
    """The least CPU time that this process needs for it."""
    tries = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        tries.append(time.process_time() - start)
    return min(tries)


def command(*arguments, **environment):
    """Seconds, and the peak in MB of the memory that the process and its children hold together."""
    start, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(
        [PERCEPTLAB, *map(str, arguments)], env=os.environ | environment, **quiet
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(True)]))
        until = time.perf_counter() + 0.2
        while process.poll() is None and time.perf_counter() < until:
            time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"perceptlab {arguments} failed")
    return time.perf_counter() - start, peak / 1e6


def quickest(*arguments, repeats=REPEATS):
    """Of a command that is given a new --out each time, once its builds are cached."""
    return min(command(*arguments, "--out", next(FOLDERS))[0] for _ in range(repeats))


def whole(label, *arguments, **environment):
    taken, peak = command(*arguments, "--out", folder := next(FOLDERS), **environment)
    yield f"{label}, s", taken
    yield f"{label}, MB on disk", sum(each.stat().st_size for each in folder.rglob("*")) / 1e6
    yield f"{label}, MB in memory", peak


def one_more(protocol, few, many, **options):
    """Seconds for one further participant: simulated, scored, saved and tabulated."""
    from perceptlab.protocols import run

    def cohort(participants):
        run(protocol, next(FOLDERS), participants=participants, jobs=1, quiet=True, **options)

    cohort(1)
    small, large = (seconds(partial(cohort, each), 2) for each in (few, many))
    return (large - small) / (many - few)


def pictures(number, size):
    from perceptlab.stimuli import Stimulus

    drawn = np.random.default_rng(number).random((number, size, size)) < 0.2
    return [Stimulus(f"s{at}", each) for at, each in enumerate(drawn)]


def table(rows, distinct=20, subjects=0):
    """A log of a task with two categories."""
    rng, path = np.random.default_rng(rows), Path(f"table{rows}.csv")
    for each in pictures(distinct, 16):
        each.save(f"{each.name}.png")
    lines = ["stimulus,category" + ",response,subject" * bool(subjects)]
    for row, at in enumerate(rng.integers(distinct, size=rows)):
        answer = f",{'AB'[(at + (rng.random() < 0.2)) % 2]},p{row % subjects}" if subjects else ""
        lines.append(f"s{at}.png,{'AB'[at % 2]}{answer}")
    path.write_text("\n".join(lines))
    return path


@measure
def trials():
    from perceptlab.circuits import Perceptual
    from perceptlab.protocols import Participant, Train, TrialList

    def times(label, circuit):
        shown, labels = pictures(20, circuit.size) * 250, ["A", "B"] * 2500
        new = partial(Participant, circuit.changed({"outputs": 2}), categories="AB")

        def one_by_one():
            learner = new()
            return [learner.present(*each).choice for each in zip(shown, labels, strict=True)]

        each = {"learn": [True] * len(shown), "repeats": [1] * len(shown)}
        listed = TrialList("listed", shown, categories=labels, **each)
        taught = Train("taught", shown[:20], categories=labels[:20], cycles=250)
        tested = partial(new().probe, shown[:20])
        yield f"A trial that only learns, {label}, us", seconds(lambda: new().run(taught)) * 200
        yield f"A listed trial, {label}, us", seconds(lambda: new().run(listed)) * 200
        yield f"probe of 20, {label}, us", seconds(tested, 50) * 1e6
        if hasattr(Participant, "present"):
            yield f"present, {label}, us", seconds(one_by_one) * 200
            looking = partial(Participant(circuit).look, shown[0], longest=1)
            yield f"look for a second, {label}, us", seconds(looking, 20) * 1e6

    yield from times("16 units", Perceptual(size=16, field=8, units=4))
    yield from times("288 units", Perceptual(size=30, field=5))
    if hasattr(Participant, "present"):
        yield from times("softmax", Perceptual(size=16, field=8, units=4, choice="softmax"))


@measure
def tables():
    for label, options in (("default", {}), ("perceptual", {"circuit": "perceptual"})):
        for rows, many in ((100, 45), (2000, 25), (20_000, 4)):
            taken = one_more(table(rows), 2, many, keep=1, **options)
            yield f"One more of {rows:,} rows, {label} circuit, ms", 1000 * taken


@measure
def participants():
    for name, condition, many in (
        *(("infant", "pacman", 55), ("categories", "ab-cd", 105), ("horse", "main", 105)),
        *(("addition", "main", 15), ("many-concepts", "main", 8), ("transfer", "overlapping", 15)),
        *(("parts-to-concepts", "main", 10), ("part-whole", "main", 25)),
    ):
        yield f"One more of {name}, ms", 1000 * one_more(name, 5, many, conditions=condition)


@measure
def dynamics():
    for level in ("rate", "spiking", "cortical"):
        for name, condition in (("infant", "pacman"), ("categories", "ab-cd"), ("horse", "main")):
            taken = one_more(name, 1, 5, dynamics=level, conditions=condition, keep=1)
            yield f"One more of {name}, {level}, ms", 1000 * taken
    for cell in ("adex", "izhikevich", "hodgkin-huxley"):
        taken = one_more("infant", 1, 2, dynamics=cell, conditions="pacman", keep=1)
        yield f"One more of infant, {cell}, ms", 1000 * taken


@measure
def replicate():
    cache = str(next(FOLDERS).absolute())
    for state in ("cold", "warm"):
        yield from whole(f"replicate, {state}", "replicate", "--jobs", 2, PERCEPTLAB_CACHE=cache)
    for state in ("cold", "warm") if find_spec("ziglang") else ():
        only_zig = {"CXX": "none", "PERCEPTLAB_CACHE": cache}
        yield from whole(f"replicate with Zig, {state}", "replicate", "--jobs", 2, **only_zig)


@measure
def protocols():
    for name in (
        *("many-concepts", "parts-to-concepts", "part-whole", "transfer", "habituation"),
        *("orientation", "six-types", "five-four", "dot-patterns"),
    ):
        quickest("run", name, "--participants", 1, repeats=1)
        yield from whole(name, "run", name, "--jobs", 2)


@measure
def single():
    for name in ("infant", "categories", "horse", table(200)):
        yield f"run {name} with one participant, s", quickest("run", name, "--participants", 1)
    yield "concept, s", quickest("concept", "白牛", "黑牛", "红牛", "--participants", 1)


@measure
def sweeps():
    for points in (10, 100):
        values = ",".join(f"{eta:.3f}" for eta in np.linspace(0, 0.5, points))
        sweep = "sweep", "categories", "--condition", "ab-cd", "--vary", f"eta={values}"
        yield from whole(f"sweep of {100 * points:,}", *sweep, "--participants", 100, "--jobs", 2)


@measure
def others():
    from perceptlab.protocols import Results, load_participant, run
    from perceptlab.stimuli import read_image, read_trials

    folder = run("infant", next(FOLDERS), participants=100, quiet=True).folder
    spikes = {"dynamics": "spiking", "conditions": "ab-cd", "participants": 1, "quiet": True}
    recorded = run("categories", next(FOLDERS), **spikes).folder
    pictures(1, 1000)[0].save("large.png")
    rule = "class Mine(Rule):\n    equation = 'dw = 0.1 * a_post * (a_pre - w)'"
    Path("mine.py").write_text(f"from perceptlab.circuits import Rule\n{rule}")
    yield "load_participant, ms", 1000 * seconds(lambda: load_participant(folder / "pacman.nc"))
    yield "Results.trials, ms", 1000 * seconds(lambda: Results(folder).trials)
    yield "read_image of a megapixel, ms", 1000 * seconds(lambda: read_image("large.png", 15))
    yield "read_trials of 50,000 rows, ms", 1000 * seconds(partial(read_trials, table(50_000), 16))
    for arguments in (
        *(["--help"], ["list"], ["preview", "large.png"], ["report", folder]),
        *(["check", "mine.py"], ["export", recorded]),
    ):
        yield f"{arguments[0]}, s", min(command(*arguments)[0] for _ in range(2))


@measure
def fits():
    for subjects in (2, 20):
        log = table(200 * subjects, subjects=subjects)
        yield f"fit of {subjects} people, s", quickest("fit", log, "--jobs", 2, repeats=1)


def figures_from(python, name):
    """Those before the first that this version cannot give."""
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [python, Path(__file__).absolute(), "--here", name]
        errors = None if python == sys.executable else subprocess.DEVNULL
        done = subprocess.run(arguments, cwd=scratch, stdout=subprocess.PIPE, stderr=errors)
    return dict(map(json.loads, done.stdout.splitlines()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=" ".join(MEASURES))
    parser.add_argument("--against", metavar="PYTHON")
    parser.add_argument("--here", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    for figure in MEASURES[asked.here]() if asked.here else ():
        print(json.dumps(figure), flush=True)
    for name in () if asked.here else asked.names or MEASURES:
        theirs = figures_from(asked.against, name) if asked.against else {}
        for label, value in figures_from(sys.executable, name).items():
            other = f"{theirs[label]:10.2f}{theirs[label] / value:7.1f}x" if label in theirs else ""
            print(f"{label:55}{value:10.2f}{other}", flush=True)
