"""Works out what a job needs, so that one that cannot fit is refused before it starts."""

import math
from collections.abc import Collection
from typing import TYPE_CHECKING

from perceptlab.circuits import Circuit
from perceptlab.circuits.engine import find_compiler
from perceptlab.circuits.recording import taps_for
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.machine import free_memory

if TYPE_CHECKING:
    from perceptlab.protocols.design.plan import Plan

MOST_SYNAPSES = 2**31 - 1  # Brian2 numbers them with 32 bits
MOST_TRIALS = 10_000_000  # per participant
PROCESS_BYTES = 300e6
TRIAL_BYTES = 64
INTERPRETED_SYNAPSE_BYTES = 90
WORKING_COPIES = 3  # of the weights: the network, the one that probes, and scratch
COPIES_IN_TRANSIT = 3  # of whatever is saved: as made, as packed, and as received


def _refuse(what: str, needed: float) -> ProtocolError:
    return ProtocolError(
        f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {free_memory() / 1e9:,.1f} GB "
        "is free. Use smaller or fewer stimuli, a smaller circuit, or fewer trials."
    )


def _network_bytes(circuit: Circuit) -> float:
    extra = 0 if find_compiler() else 2 * INTERPRETED_SYNAPSE_BYTES
    return PROCESS_BYTES + circuit.synapse_count * (8.0 * WORKING_COPIES + extra)


def check_size(circuit: Circuit) -> None:
    needed = _network_bytes(circuit)
    if needed > free_memory():
        raise _refuse(f"A circuit of {circuit.synapse_count:,} synapses", needed)
    if circuit.synapse_count > MOST_SYNAPSES:
        raise ProtocolError(
            f"A circuit of {circuit.synapse_count:,} synapses ({needed / 1e9:,.1f} GB of memory) "
            f"is past the limit of {MOST_SYNAPSES:,}. Use smaller stimuli or a smaller circuit."
        )


def _saved_bytes(plan: "Plan") -> float:
    blueprint, trials = plan.circuit.blueprint, sum(plan.trial_counts)
    if trials > MOST_TRIALS:
        raise ProtocolError(
            f"The condition {plan.condition!r} has {trials:,} trials per participant. "
            f"The limit is {MOST_TRIALS:,}."
        )
    weights = 8 * sum(math.prod(each.shape) for each in blueprint.learned.values())
    neurons = sum(population.size for population in blueprint.populations)
    ticks = max(sum(e.ticks for e in trial) for trial in (blueprint.training, blueprint.testing))
    total = weights + trials * (TRIAL_BYTES + len(plan.categories))
    for phase, stimuli in zip(plan.phases, plan.stimuli, strict=True):
        total += weights * bool(phase.learning(len(stimuli)).any())
        total += 8 * neurons * len(phase.tested(len(stimuli)))
        if record := phase.record:
            traced = sum(
                blueprint.sizes[v.split(".")[0]] for v in taps_for(blueprint, record.signals)
            )
            total += len(record.trials) * (
                8 * ticks * traced + weights * ("weights" in record.signals)
            )
    return total


def jobs_that_fit(plans: Collection["Plan"]) -> int:
    """How many participants can be simulated at once in the memory that is free."""
    needed = max(_network_bytes(plan.circuit) for plan in plans)
    needed += COPIES_IN_TRANSIT * sum(_saved_bytes(plan) for plan in plans)
    if not (jobs := int(free_memory() // needed)):
        raise _refuse("One participant", needed)
    return jobs
