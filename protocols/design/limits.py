"""Works out what a job needs, so that one that cannot fit is refused before it starts."""

from collections.abc import Sequence

from perceptlab.circuits import Circuit
from perceptlab.circuits.engine import find_compiler
from perceptlab.circuits.running.machine import Machine
from perceptlab.circuits.running.recording import variables_for
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.phases import MOST_TRIALS, Phase, Test
from perceptlab.protocols.design.resources import free_memory
from perceptlab.stimuli import Stimulus

MOST_SYNAPSES = 2**31 - 1  # Brian2 numbers them with 32 bits
MOST_PIXELS = 1024**2  # of a retina, since pictures are read and drawn before they can be counted
PROCESS_BYTES = 300e6
TRIAL_BYTES = 64
INTERPRETED_SYNAPSE_BYTES = 90
WORKING_COPIES = 3  # of the weights: Brian2's own, its two indices, and scratch
COPIES_IN_TRANSIT = 3  # of whatever is saved: as made, as packed, and as received


def _refuse(what: str, needed: float) -> ProtocolError:
    return ProtocolError(
        f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {free_memory() / 1e9:,.1f} GB "
        "is free. Use smaller or fewer stimuli, a smaller circuit, or fewer trials."
    )


def _network_bytes(synapses: int) -> float:
    extra = 0 if find_compiler() else 2 * INTERPRETED_SYNAPSE_BYTES
    return PROCESS_BYTES + synapses * (8.0 * WORKING_COPIES + extra)


def check_size(circuit: Circuit) -> None:
    needed = _network_bytes(circuit.synapse_count)
    if needed > free_memory():
        raise _refuse(f"A circuit of {circuit.synapse_count:,} synapses", needed)
    if circuit.synapse_count > MOST_SYNAPSES:
        raise ProtocolError(
            f"A circuit of {circuit.synapse_count:,} synapses ({needed / 1e9:,.1f} GB of memory) "
            f"is past the limit of {MOST_SYNAPSES:,}. Use smaller stimuli or a smaller circuit."
        )
    rows, cols = circuit.shape
    if rows * cols > MOST_PIXELS:
        raise ProtocolError(
            f"A retina of {rows}x{cols} is past the limit of {MOST_PIXELS:,} pixels. Set a smaller "
            "size."
        )


def check_stimuli(phase: str, stimuli: Sequence[Stimulus]) -> None:
    """A phase stacks its stimuli, with a copy for each that it lists again."""
    needed = sum(stimulus.pixels.nbytes for stimulus in stimuli)
    if needed > PROCESS_BYTES and needed > free_memory():  # asking takes a millisecond
        raise _refuse(f"The phase {phase!r}, with {len(stimuli):,} stimuli,", needed)


def bytes_saved(objects: Machine, phases: Sequence[tuple[Phase, int]], outputs: int) -> float:
    """Of one participant, from each phase and its number of trials."""
    wiring, trials = objects.wiring, sum(count for _, count in phases)
    if trials > MOST_TRIALS:
        raise ProtocolError(f"A participant has {trials:,} trials. The limit is {MOST_TRIALS:,}.")
    weights = 8 * sum(view.size for view in objects.views.values())
    answer = 8 * (wiring.stimulus.array.size + sum(p.array.size for p in wiring.responses.values()))
    steps = max(sum(float(p.duration or 0) for p in t) for t in (wiring.training, wiring.testing))
    total = weights + trials * (TRIAL_BYTES + outputs)
    for phase, count in phases:
        total += weights * (not isinstance(phase, Test)) + answer * count * phase.answers
        record = phase.record
        if record:
            variables = variables_for(wiring, record.signals)
            traced = sum(len(wiring[name.split(".")[0]]) for name in variables)
            each = 8 * traced * steps / wiring.clock.dt_ + weights * ("weights" in record.signals)
            total += len(record.numbers(max(count, 1))) * each
    return float(total)


def jobs_that_fit(synapses: int, saved: float) -> int:
    """How many participants can be simulated at once in the memory that is free."""
    needed = _network_bytes(synapses) + COPIES_IN_TRANSIT * saved
    jobs = int(free_memory() // needed)
    if not jobs:
        raise _refuse("One participant", needed)
    return jobs
