"""`score`: one circuit or several, through every published effect."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from perceptlab.circuits import Circuit, CircuitError, Classifier, Clusters, PixelMemory
from perceptlab.circuits.importing import interruptible
from perceptlab.circuits.layout import USUAL_AXES
from perceptlab.protocols.cohorts.cohort import Cohort
from perceptlab.protocols.cohorts.collecting import collect
from perceptlab.protocols.cohorts.loading import BUILT_IN, load_protocol
from perceptlab.protocols.cohorts.runs import RESULTS
from perceptlab.protocols.design.command import Command
from perceptlab.protocols.design.effect import Effect
from perceptlab.protocols.design.errors import BAD_INPUT, ProtocolError
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.plan import Plan, plan
from perceptlab.protocols.design.protocol import Claim, Protocol
from perceptlab.protocols.report.scorecard import CANNOT_RUN, ERROR, Section, write_scorecard
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.results.collection import Collection, Member
from perceptlab.protocols.results.effects import as_text, scored
from perceptlab.protocols.results.files import file_name
from perceptlab.protocols.results.folder import RunFolder
from perceptlab.protocols.results.reading import Results, Scorecard
from perceptlab.protocols.results.tables import Row

Circuits = Circuit | str | Path | Sequence[Circuit | str | Path] | None
PROGRAM = "perceptlab", "score"
NEEDS: dict[type, str] = {
    Classifier: "chooses a category",
    Clusters: "has units for each receptive field, whose activity is read",
    PixelMemory: "recalls a picture",
}


class Entry:
    """One protocol on one circuit, cut down to the effects that can be looked for."""

    def __init__(self, protocol: Protocol, options: Options) -> None:
        self.protocol, self.options = protocol, options
        self.circuit = options.circuit or protocol.circuit
        folder = file_name(f"{self.circuit.kind()}-{protocol.name}")
        varied = {"circuit": self.circuit.kind()}
        self.member = Member(folder=folder, protocol=protocol.name, varied=varied)
        self.effects = [
            effect
            for effect in map(self._with_conditions, protocol.effects)
            if not options.conditions or set(effect.conditions) <= set(options.conditions)
        ]
        self.obstacles: dict[str, Row] = {}  # by effect: its verdict and the reason
        for effect in self.effects:
            asked = [c for c in protocol.conditions.values() if c.name in effect.conditions]
            if not isinstance(self.circuit, effect.circuit):
                kind, does = effect.circuit.__name__, NEEDS.get(effect.circuit)
                needs = f"a circuit that {does}: a" if does else "the responses of a"
                self._rule_out([effect], f"It needs {needs} subclass of {kind}.")
            elif any(condition.circuit for condition in asked):
                self._rule_out([effect], "Its conditions run on a circuit of their own.")

    def _with_conditions(self, effect: Effect) -> Effect:
        human = self.protocol.human
        if effect.numbers and not human:
            raise ProtocolError(f"The numbers of {effect.name!r} need protocol.human.")
        usual = [*human.figures] if human and effect.numbers else [*self.protocol.conditions][:1]
        for name in set(effect.claims) - self.protocol.claims.keys():
            raise ProtocolError(f"The effect {effect.name!r} names {name!r}, which is no claim.")
        words = effect.words or " ".join(self.protocol.claims[name].words for name in effect.claims)
        own = [effect.name] if effect.holds and not effect.numbers else []
        conditions, claims = effect.conditions or usual, [*effect.claims, *own]
        return replace(effect, conditions=conditions, claims=claims, words=words)

    @property
    def possible(self) -> list[Effect]:
        return [effect for effect in self.effects if effect.name not in self.obstacles]

    def _rule_out(self, effects: Sequence[Effect], reason: str, verdict: str = CANNOT_RUN) -> None:
        for effect in effects:
            self.obstacles[effect.name] = {"verdict": verdict, "reason": reason}

    def cohort(self) -> Cohort:
        """Of the possible effects. If there are none, it raises with the reason."""
        try:
            planned = next(iter(plan(*self._cut_down()).values()))
            for effect in self.possible:
                for name in effect.projections:
                    if lack := _lack_of(name, planned):
                        self._rule_out([effect], lack)
            if not self.possible:
                raise ProtocolError(self.obstacles[self.effects[0].name]["reason"])
            return Cohort(*self._cut_down(), illustrated=bool(self.protocol.human))
        except BAD_INPUT as error:
            is_crash = isinstance(error, ProtocolError) and error.__cause__
            reason = error.args[0]
            if isinstance(error, CircuitError) and error.__cause__ and self._lacks_categories():
                reason = f"This experiment has no categories, so `outputs` is 0. {reason}"
            self._rule_out(self.possible, reason, ERROR if is_crash else CANNOT_RUN)
            raise

    def _lacks_categories(self) -> bool:
        usual = plan(self.protocol, Options(conditions=tuple(self.possible[0].conditions)))
        return isinstance(self.circuit, Classifier) and not next(iter(usual.values())).categories

    def _cut_down(self) -> tuple[Protocol, Options]:
        """The other claims, measures and figures may read what this circuit lacks."""
        whole, protocol, effects = self.protocol, copy(self.protocol), self.possible
        claims = whole.claims | {
            effect.name: Claim(effect.name, effect.words, effect.holds, "ours", None)
            for effect in effects
            if effect.holds and not effect.numbers
        }
        protocol.claims = {name: claims[name] for effect in effects for name in effect.claims}
        if not isinstance(self.circuit, type(whole.circuit)):  # the rest was tuned for that one
            sizes = ["size", "field", "units"] if isinstance(whole.circuit, Clusters) else ["size"]
            kept = {name: value for name, value in whole.circuit if name in sizes}
            protocol.circuit = whole.circuit.as_default().changed(kept)
        protocol.headline, protocol.columns, human = [], {}, whole.human
        protocol.measures = {human.measure: whole.measures[human.measure]} if human else {}
        protocol.figures = {name: f for name, f in whole.figures.items() if name == "people"}
        needed = {condition for effect in effects for condition in effect.conditions}
        conditions = sorted(needed, key=lambda name: [*whole.conditions, name].index(name))
        return protocol, self.options.changed({"conditions": conditions})

    def section(self, folder: Path, outcome: Summary | Exception | None) -> Section:
        """Its part of the scorecard, from what its run came to."""
        if isinstance(outcome, Exception):  # only a circuit's own refusal is a reason
            verdict = CANNOT_RUN if isinstance(outcome, CircuitError) else ERROR
            self._rule_out(self.possible, self.member.error or "", verdict)
        found = dict(self.obstacles)
        if self.possible:
            with closing(Results(folder / self.member.folder)) as results:
                found |= {effect.name: scored(effect, results) for effect in self.possible}
        rows = [self._described(effect) | found[effect.name] for effect in self.effects]
        summary = outcome if isinstance(outcome, Summary) else None
        title = self.protocol.title or self.protocol.name
        return Section(title, self.circuit, self.member.folder, rows, summary)

    def _described(self, effect: Effect) -> Row:
        row: Row = {"effect": f"{self.protocol.name}/{effect.name}", "model": self.circuit.kind()}
        people, human = effect.people, self.protocol.human
        if effect.numbers and human:
            figures = {name: np.array(human.figures[name]) for name in effect.conditions}
            people = f"{people} {as_text(effect.numbers(figures))}".strip()
        about = {"source": effect.source, "people": people, "criterion": effect.words}
        return row | {"passed": 0, "n": 0} | about


def _lack_of(projection: str, planned: Plan) -> str | None:
    """Why the claims of the papers cannot read these weights, if they cannot."""
    circuit, axes = planned.circuit, planned.weight_axes.get(f"w_{projection}", ())
    if (projection, len(axes)) not in USUAL_AXES:
        return f"It needs synapses called {projection!r}, with a learned w for all pairs of cells."
    if isinstance(circuit, Clusters) and circuit.field_inputs != circuit.field**2:
        return "It reads each unit's weights as a picture, and so needs one input for each pixel."
    return None


def _listed(circuits: Circuits) -> list[Circuit | str | Path | None]:
    if isinstance(circuits, str) and not Path(circuits).exists():
        return [*circuits.split(",")]
    return [*circuits] if isinstance(circuits, list | tuple) else [circuits]  # type: ignore[list-item]


def _entries(
    protocols: Sequence[Protocol | str | Path], circuits: Circuits, options: Mapping[str, Any]
) -> Iterator[Entry]:
    try:
        loaded = [load_protocol(protocol) for protocol in protocols or BUILT_IN]
    except ProtocolError as error:
        hint = "" if circuits else " To score a circuit, name it with --circuit."
        raise ProtocolError(error.args[0] + hint) from None
    for protocol in loaded if protocols else ():
        if not protocol.effects:
            raise ProtocolError(f"{protocol.name} declares no effects, so it has no score.")
    for circuit in _listed(circuits):
        given = {**options, "circuit": circuit}
        chosen = Options(**given)
        chosen = chosen.changed({"participants": chosen.participants})  # and not each protocol's
        for protocol in loaded:
            asked = copy(protocol.asked_for(given))
            if asked.command.program:  # `run` would give the circuit more of the protocol's values
                asked.command = asked.command.model_copy(update={"program": [*PROGRAM]})
            yield Entry(asked, chosen)


@interruptible()
def score(
    circuit: Circuits = None,
    out: str | Path | None = None,
    *,
    protocols: Sequence[Protocol | str | Path] = (),
    client: Any = None,
    **options: Any,
) -> Scorecard:
    """Run a circuit through every published effect, and write a page and `scorecard.csv`.

    Parameters
    ----------
    circuit
        A circuit, its name or its file, or a list of several. By default each protocol runs on
        its own circuit.
    out
        The folder for the results. By default it is `results/score-NAME`.
    protocols
        Look only for the effects of these protocols, which may be your own.
    client
        A Dask client, or a scheduler's address.
    options
        Those of `run`. Each protocol gets 30 participants, unless `participants` is given.

    Examples
    --------
    >>> card = score("perceptual", protocols=["infant"], participants=2, quiet=True)
    >>> card.effects.set_index("effect")["verdict"]["infant/continuity-stored"]
    'fails'
    """
    listed = [protocols] if isinstance(protocols, str | Path | Protocol) else protocols
    entries = [entry for entry in _entries(listed, circuit, options) if entry.effects]
    runnable = {entry.member.folder: entry for entry in entries if entry.possible}
    if not runnable:
        reasons = (row["reason"] for entry in entries for row in entry.obstacles.values())
        raise ProtocolError(f"No effect can be looked for. {next(reasons, 'Check --condition.')}")
    if len({entry.member.folder.casefold() for entry in entries}) < len(entries):
        raise ProtocolError("Two of the circuits or protocols have one name. Rename one of them.")
    models = list(dict.fromkeys(entry.circuit.kind() for entry in entries)) if circuit else []
    name = "-".join(["score", *models[:3]])
    title = f"The scorecard of {', '.join(models) or 'each protocol on its own circuit'}"
    members = [entry.member for entry in runnable.values()]
    collection = Collection(title=title, identity=repr(models), is_sweep=True, members=members)
    collection.is_scorecard = True
    command = Command(program=[*PROGRAM], arguments=[*map(str, listed)])
    command.obstacles += ["its protocol"] if any(isinstance(p, Protocol) for p in listed) else []
    is_named = all(isinstance(given, str | Path) for given in _listed(circuit))
    circuits = ",".join(map(str, _listed(circuit))) if is_named else circuit
    collection.command = command.with_options(options | {"circuit": circuits})
    chosen = entries[0].options

    def cohort_of(member: Member) -> Cohort:
        if member.folder not in runnable:
            raise ProtocolError("It was scored earlier, and is not part of this scorecard.")
        return runnable[member.folder].cohort()

    def conclude(folder: RunFolder, outcomes: Mapping[str, Summary | Exception]) -> None:
        sections = [e.section(folder.path, outcomes.get(e.member.folder)) for e in entries]
        write_scorecard(folder, collection, sections, chosen)

    path = Path(out) if out else RESULTS / file_name(name)
    collect(collection, cohort_of, path, chosen, client, conclude)
    return Scorecard(path.absolute())
