"""Writes the protocol script that repeats a branch. What a user typed is only ever a literal."""

import base64
import textwrap
from collections.abc import Iterable
from pprint import pformat

import numpy as np

from perceptlab.protocols.design.phases import TrialList
from perceptlab.protocols.design.pickling import pickled
from perceptlab.protocols.watching.replay import Replay, Step
from perceptlab.stimuli import Stimulus

SCRIPT = '''\
"""Repeats what was done in the live view, and ends with the same weights.

Run it with `python watched.py`, which takes the options of `perceptlab run`.
"""

import sys

from perceptlab.protocols import TrialList
from perceptlab.protocols.watching.replay import Replay, Step, unpacked
from perceptlab.stimuli import Movie, Stimulus

pictures = [
{pictures}]
replay = Replay({source}, {options!r}, categories={categories!r})
protocol = replay.protocol(
{steps})

if __name__ == "__main__":
    sys.argv[1:1] = ["--seed", "{seed}", "--keep", "all"]
    protocol.main()
'''


def _picture(stimulus: Stimulus) -> str:
    kind, arguments = stimulus.__reduce__()
    plain = [(1 * part).tolist() if isinstance(part, np.ndarray) else part for part in arguments]
    return textwrap.indent(f"{kind.__name__}{pformat(tuple(plain), width=120)},\n", "    ")


def _step(step: Step, pictures: dict[Stimulus, int]) -> str:
    phase, written = step.phase, repr(step.phase)
    if isinstance(phase, TrialList) and not callable(phase.stimuli):
        number = pictures.setdefault(phase.stimuli[0], len(pictures))
        how = f"categories={phase.categories!r}, repeats={phase.repeats}, learn={phase.learn}"
        written = f"TrialList({phase.name!r}, [pictures[{number}]], {how})"
    given = [name for name, usual in Step._field_defaults.items() if getattr(step, name) != usual]
    values = "".join(f", {name}={getattr(step, name)!r}" for name in given)
    return f"    Step({written}{values}),\n"


def script_of(replay: Replay, steps: Iterable[Step]) -> str:
    """The text of a script that takes the participant of a `replay` through these `steps`."""
    source = replay.source
    pictures: dict[Stimulus, int] = {}
    written = repr(source)
    if not isinstance(source, str):
        written = f'unpacked("""\n{base64.encodebytes(pickled(source)).decode()}""")'
    return SCRIPT.format(
        steps="".join(_step(step, pictures) for step in steps),
        pictures="".join(map(_picture, pictures)),
        source=written,
        options=replay.options,
        categories=list(replay.categories),
        seed=replay.origin.seed,
    )
