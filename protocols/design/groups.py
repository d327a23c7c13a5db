"""Participants who get different schedules within one condition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.phases import Phase


@dataclass(frozen=True)
class Groups:
    """Several schedules within one condition, which the participants take in turn.

    Parameters
    ----------
    schedules
        The phases of each group, by its name. All need equally many, with tests in the same places.
    column
        The column that names a participant's group in the tables: "group" or "subject".
    """

    schedules: Mapping[str, Sequence[Phase]]
    column: str = "group"

    def __post_init__(self) -> None:
        if not isinstance(self.schedules, Mapping) or not self.schedules:
            raise ProtocolError('Groups takes schedules by name: Groups({"a": [...], "b": [...]}).')
        if self.column not in ("group", "subject"):
            raise ProtocolError(f"The column of Groups is group or subject, not {self.column!r}.")


def balanced_orders(
    blocks: Mapping[str, Phase | Sequence[Phase]],
    before: Sequence[Phase] = (),
    after: Sequence[Phase] = (),
) -> Groups:
    """Counterbalance the order of some blocks over groups of participants.

    Each block comes equally often in each place, and after each other block.

    Parameters
    ----------
    blocks
        By name, a phase or a list of phases.
    before, after
        The phases with which every group begins and ends.
    """
    names, count = list(blocks), len(blocks)
    lists = {n: [block] if isinstance(block, Phase) else block for n, block in blocks.items()}
    zigzag = [(place + 1) // 2 * (-1) ** (place + 1) for place in range(count)]
    orders = [[names[(step + shift) % count] for step in zigzag] for shift in range(count)]
    orders += [order[::-1] for order in orders] * (count % 2)
    return Groups(
        {
            ", ".join(order): [*before, *(p for name in order for p in lists[name]), *after]
            for order in orders
        }
    )


def check_alike(schedules: Mapping[str, Sequence[Phase]]) -> None:
    """Groups share one result file, so their phases must line up."""

    def outline(phases: Sequence[Phase]) -> object:
        tracks = {track.name for phase in phases for track in phase.track}
        return [phase.answers for phase in phases], tracks

    first, *others = schedules
    for name in others:
        if outline(schedules[name]) != outline(schedules[first]):
            raise ProtocolError(
                f"The groups {first!r} and {name!r} need equally many phases, the same tracks, and "
                "their tests in the same places. Otherwise make each a condition of its own."
            )
