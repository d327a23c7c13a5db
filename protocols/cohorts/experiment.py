"""A protocol, its options and its folder: the unit that runs, sweeps and replications share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from perceptlab.circuits import Rule
from perceptlab.protocols.design.errors import BAD_INPUT, ProtocolError
from perceptlab.protocols.design.fingerprint import fingerprint
from perceptlab.protocols.design.limits import jobs_that_fit
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.plan import Plan, plan, presets
from perceptlab.protocols.design.protocol import Illustration, Protocol
from perceptlab.protocols.figures import ALWAYS
from perceptlab.protocols.figures.gallery import BUILT_IN
from perceptlab.protocols.report.single import write_report
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.results.folder import DERIVED, RunFolder


class Experiment:
    def __init__(
        self,
        protocol: Protocol,
        options: Options,
        path: Path,
        illustrated: bool = True,
    ) -> None:
        self.protocol, self.options, self.folder = protocol, options, RunFolder(path)
        for source in protocol.sources:
            if source.resolve() in [(path / name).resolve() for name in DERIVED]:
                raise ProtocolError(f"The results would replace {source}. Choose another --out.")
        self.plans = plan(protocol, options)
        self.jobs_that_fit = jobs_that_fit(self.plans.values())
        self.synapse_count = max(each.circuit.synapse_count for each in self.plans.values())
        first, *last = ALWAYS
        self.figures = {each.name: each for each in (first, *protocol.figures.values())}
        self.figures |= {each.name: each for each in last if each.name not in self.figures}
        self.attributes = {name: self._attributes(each) for name, each in self.plans.items()}
        self.illustrated = illustrated

    def conflict(self) -> str | None:
        return self.folder.conflict(self.plans, self.options.participants, self._fingerprint)

    def _fingerprint(self, condition: str) -> str | None:
        """Also of conditions that were not chosen this time, since the folder may hold them."""
        if condition in self.plans:
            return str(self.attributes[condition]["fingerprint"])
        try:
            others = plan(
                self.protocol, self.options.changed({"conditions": (*self.plans, condition)})
            )
        except BAD_INPUT:
            return None
        return fingerprint(self.protocol.name, others[condition])

    def _attributes(self, planned: Plan) -> dict[str, Any]:
        protocol, circuit = self.protocol, planned.circuit
        condition, settings = protocol.conditions[planned.condition], circuit.flattened()
        phases = zip(planned.phases, planned.trial_counts, strict=True)
        overridden = self.options.settings.keys() | condition.settings.keys()
        description = {
            "title": protocol.title or protocol.name,
            "notes": [protocol.notes] if isinstance(protocol.notes, str) else list(protocol.notes),
            "position": list(protocol.conditions).index(condition.name),
            "description": condition.description,
            "control": condition.control,
            "stream": planned.stream,
            "phases": [
                {
                    "name": phase.name,
                    "kind": type(phase).__name__,
                    "trials": int(count),
                    "manipulation": phase.manipulation
                    and phase.manipulation.model_dump(exclude_defaults=True),
                }
                for phase, count in phases
            ],
            "rules": {name: str(rule) for name, rule in circuit if isinstance(rule, Rule)},
            "presets": {
                name: value
                for name, value in presets(protocol, circuit).items()
                if name not in overridden and settings.get(name, value) == value
            },
            "claims": [
                {"name": c.name, "words": c.words, "source": c.source} for c in planned.claims
            ],
            "figures": [
                {"name": each.name, "caption": each.caption, "built_in": each in BUILT_IN.values()}
                for each in self.figures.values()
            ],
        }
        return {
            "protocol": protocol.name,
            "condition": planned.condition,
            "reading": planned.reading,
            "dynamics": circuit.dynamics.kind(),
            "circuit": circuit.kind(),
            "seed": planned.seed,
            "parameters": json.dumps({**planned.parameters, **settings}),
            "description": json.dumps(description),
            "fingerprint": fingerprint(protocol.name, planned),
        }

    def finishing(self) -> tuple[Any, ...]:
        """The arguments of `finish`."""
        figures = self.figures if self.illustrated else None
        return self.folder, self.plans, self.attributes, self.options.participants, figures


def finish(
    folder: RunFolder,
    plans: Mapping[str, Plan],
    attributes: Mapping[str, Mapping[str, Any]],
    count: int,
    figures: Mapping[str, Illustration] | None,
) -> Summary:
    for name, each in plans.items():
        folder.assemble(each, attributes[name], count)
    return write_report(folder.path, figures)
