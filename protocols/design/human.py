"""Published figures of people, for a protocol's results to be drawn against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Human:
    """People's published results, against which a protocol's report draws the simulated ones.

    Assign it to `protocol.human`.

    Parameters
    ----------
    measure : str
        The name of the protocol's measure that is compared. It must have one axis.
    figures : dict of str to list of float
        For each condition, the people's mean at each point of that axis, in the measure's unit.
    source : str
        The publication that the figures come from.
    fitted : str
        A sentence for the report on which parameters were fitted to these figures.
    controls : dict of str to str
        For each control condition, the condition whose figures it is compared with.
    is_a_curve : bool
        Whether the points form a curve, such as errors by block, and are joined by lines.

    Examples
    --------
    >>> human = Human("errors", {"main": [0.4, 0.2, 0.1]}, "Our pilot", "Nothing was fitted.")
    >>> human.of("main")["values"]
    [0.4, 0.2, 0.1]
    """

    measure: str
    figures: Mapping[str, Sequence[float]]
    source: str
    fitted: str
    controls: Mapping[str, str] = field(default_factory=dict)
    is_a_curve: bool = False

    def of(self, condition: str) -> dict[str, object] | None:
        """Give what the result file of a `condition` says of people, or None if nothing."""
        repeated = self.controls.get(condition, condition)
        if repeated not in self.figures:
            return None
        names = "measure", "source", "fitted", "is_a_curve"
        about: dict[str, object] = {name: getattr(self, name) for name in names}
        return about | {"condition": repeated, "values": list(self.figures[repeated])}
