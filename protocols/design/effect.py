"""A published finding, as a row of the scorecard."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

from perceptlab.circuits import Array, Classifier
from perceptlab.protocols.design.errors import ProtocolError


@dataclass(frozen=True)
class Effect:
    """A published finding that `perceptlab score` looks for in each participant.

    List a protocol's in `protocol.effects`. An effect is some of the protocol's claims, a test of
    its own, or a pattern in the figures of `protocol.human`. Word it so that a circuit which
    learns nothing fails it.

    Parameters
    ----------
    name
        What the scorecard calls it.
    source
        The publication that reports it.
    people
        A sentence on what people do. Leave it out if the finding is a paper's simulation.
    claims
        The claims that must all hold. By default it is the one with the effect's own name.
    conditions
        The conditions in which they must. By default it is the first, or with `numbers`, all for
        which there are people's figures.
    numbers
        In the place of claims: a function that turns figures by condition into a few named
        numbers. It is given each participant's figures, and the people's.
    holds
        A function that says whether the effect is shown. It gets those numbers, in their order, or
        without `numbers`, the participant.
    words
        A sentence on what is asked of a participant. By default it is that of the claims.
    circuit
        The class of the circuits on which the effect can be looked for.
    projections
        The papers' weights that it reads: "feedforward", "horizontal", "output" or "recurrent".

    Examples
    --------
    >>> by_claim = Effect("recalls-novel", "Chen et al. (2008)")
    >>> by_figures = Effect(
    ...     "errors-fall",
    ...     "Our pilot",
    ...     "People make fewer errors with practice.",
    ...     numbers=lambda errors: {"first": errors["main"][0], "last": errors["main"][-1]},
    ...     holds=lambda first, last: last < first / 2,
    ...     words="The errors fall by over half.",
    ... )
    """

    name: str
    source: str
    people: str = ""
    _: KW_ONLY
    claims: Sequence[str] = ()
    conditions: Sequence[str] = ()
    numbers: Callable[[Mapping[str, Array]], Mapping[str, float]] | None = None
    holds: Callable[..., bool] | None = None
    words: str = ""
    circuit: type = Classifier
    projections: Sequence[str] = ()

    def __post_init__(self) -> None:
        if (self.numbers and not self.holds) or (self.holds and not self.words):
            raise ProtocolError(f"The effect {self.name!r} needs both holds= and words=.")
        for field in ("claims", "conditions", "projections"):
            if isinstance(getattr(self, field), str):
                object.__setattr__(self, field, (getattr(self, field),))
        if not (self.claims or self.holds):
            object.__setattr__(self, "claims", (self.name,))
