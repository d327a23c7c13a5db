"""Makes the Brian2 `Synapses` of a projection from its rules, transmission and connections."""

from collections.abc import Mapping, Sequence

from brian2 import Clock, Equations, ms
from brian2.core.variables import Variable
from brian2.utils.stringtools import get_identifiers

from perceptlab.circuits.connections import Connections
from perceptlab.circuits.engine.blocks import WeightUpdate
from perceptlab.circuits.parameters import CircuitError, Constants, Parameters
from perceptlab.circuits.parts import add_equations, declared, only_while, set_initial, shared
from perceptlab.circuits.pasting.adaptation import OF_BRIAN2, Adaptation, Site
from perceptlab.circuits.pasting.brian_code import Method, renamed, statements_in, step_code
from perceptlab.circuits.pasting.rule_text import Pathway, end_of
from perceptlab.circuits.quantities import as_text, unit_text
from perceptlab.circuits.roles import role_of

SUMS_EVERY = 20 * ms
ONE_SPIKE = 5 * ms  # for which a summed current must flow, to count as one spike
OF_THE_CIRCUIT = {"w", "reward", "learning", "transmit", "as_weight"}


class Projection:
    """The `synapses` at a `site`, with its `rules`. They are connected by `connect`."""

    def __init__(self, rules: Sequence[Parameters], site: Site, connections: Connections) -> None:
        self._site, self._connections, taken = site, connections, _taken(site)
        self.rules = [Adaptation(rule, site, taken) for rule in rules]
        self._sender = self._only("transmit", [rule for rule in self.rules if rule.transmitted])
        self._delays: dict[str, tuple[str, str]] = {}  # where each synapse has its own
        pathways: dict[str, dict[str, object]] = {"on_pre": {}, "on_post": {}, "delay": {}}
        for number, rule in enumerate(self.rules):
            for way in rule.text.pathways:
                name = _name_of(way, number)
                pathways[f"on_{way.end}"][name] = rule.code(way.statements, not rule.is_stopped)
                pathways["delay"][name] = self._delay(name, way, rule)
        on_pre, sums, delivery = self._transmission()
        switches = self._switches()
        model = sums + "".join(rule.model() for rule in self.rules) + shared(" ".join(switches))
        if not any(rule.text.weight in rule.text.model for rule in self.rules):
            model += declared("w")
        scopes = [rule.constants for rule in self.rules]
        names = Constants(*scopes, connections.for_equations, site.transmission.namespace or {})
        how = {**pathways, "namespace": names, "method": self._method()}
        source, target = site.cells.values()
        transmission = site.transmission._replace(on_pre=on_pre)
        self.synapses = synapses = transmission.synapses(source, target, site.name, model, **how)
        for switch in switches:  # as in a network that has no periods
            synapses.variables[switch].set_value(switch != "reward")
        if delivery:
            runner = target.run_regularly(delivery, when="synapses", name=f"{site.name}_deliver")
            target.contained_objects.remove(runner)
            synapses.contained_objects.append(runner)  # so that it is cut with them
        role_of(synapses).learned = {"w": 0.0}
        for number, rule in enumerate(self.rules):
            self._schedule(rule, number)
            for name, first in rule.text.memory.items():
                for group, own_names in rule.holders(name, synapses):
                    role_of(group).learned[own_names[name]] = first

    def _only(self, verb: str, rules: list[Adaptation]) -> Adaptation | None:
        if len(rules) > 1:
            raise CircuitError(f"Both rules of {self._site.name} {verb}, and only one may.")
        return next(iter(rules), None)

    def _switches(self) -> list[str]:
        """The shared variables that the circuit sets, where the rules' code reads them."""
        names = {name for rule in self.rules if not rule.is_stopped for name in rule.gates}
        names |= {*self._site.transmission.only_while.split()} if self._sender else set()
        if any("reward" in rule.text.read - rule.text.own for rule in self.rules):
            names.add("reward")
        return sorted(names - self._site.cells["post"].variables.keys())

    def _transmission(self) -> tuple[str, str, str]:
        """What is left of the circuit's `on_pre`; for a summed current, its sums and delivery."""
        site, sender = self._site, self._sender
        if not sender or sender.transmitted[0].operation != "=":
            return "" if sender else site.transmission.on_pre, "", ""
        on_pre, sums, delivery, target = "", "", "", site.cells["post"]
        for line in statements_in(site.transmission.on_pre):
            if "w" not in line.reads:
                on_pre += f"{line}\n"
                continue
            if line.operation != "+=" or self._connections.depletion:
                sender.text.refuse(f"sums `{sender.transmitted[0]}`, but {site.name} needs spikes.")
            variable = end_of(line.variable)[0]
            name, unit = f"{site.name}_{variable}", unit_text(target.variables[variable].dim)
            add_equations(target, f"{name} : {unit}")
            term = renamed(line.expression, {"w": sender.sent(sender.transmitted[0])})
            sums += f"{name}_post = {term} : {unit} (summed)\n"
            delivery += f"{variable} += {name} * dt / ({as_text(ONE_SPIKE)})\n"
        return on_pre, sums, delivery

    def _delay(self, name: str, way: Pathway, rule: Adaptation) -> object:
        """The pathway's delay, or None if each synapse gets its own once it is connected."""
        is_summed = any(line.operation == "=" for line in rule.transmitted)
        is_wired = way.end == "pre" and (is_summed or {*way.statements} & {*rule.transmitted})
        own, wired = way.delay, self._connections.delays if is_wired else 0 * ms
        if not isinstance(own, str) and not isinstance(wired, str):
            return own + wired
        self._delays[name] = renamed(own, rule.names) if isinstance(own, str) else own, wired
        return None

    def _method(self) -> Method:
        stepped = [rule for rule in self.rules if rule.text.stepped]
        rule = self._only("have clock-driven equations", stepped)
        if not rule:
            return "euler"

        def integrate(equations: Equations, variables: Mapping[str, Variable], _: object) -> str:
            return rule.around(step_code(equations, variables, rule.text.given("method")))

        return integrate

    def _schedule(self, rule: Adaptation, number: int) -> None:
        """Add a rule's equation, and say when each part of its code runs."""
        site, text, synapses = self._site, rule.text, self.synapses
        every = text.given("every")
        for way in text.pathways:
            pathway = getattr(synapses, _name_of(way, number))
            pathway.order += way.end == "pre"  # after the circuit has passed the spike on
            if rule.is_stopped:
                only_while(" ".join(rule.gates), pathway)
        if text.equation:
            code, name = rule.code(text.equation, is_gated=False), f"{site.name}_learn_{number}"
            runner = synapses.run_regularly(code, every, when="end", name=name)
            only_while(f"{'updating' if every is None else ''} {site.only_while}", runner)
            role_of(runner).promise = None if text.is_pasted else _promise(rule)
        if site.transmission.on_pre or site.transmission.every is not None:
            for name in text.sums:
                summing = synapses.summed_updaters[rule.names[name]]
                summing._clock = Clock(SUMS_EVERY if every is None else every)

    def connect(self, blocks: int | None, distance: str | None, only_where: str | None) -> None:
        """Connect the synapses, if there are `blocks`, and set what depends on that."""
        synapses, connections = self.synapses, self._connections
        is_drawn = connections.density < 1 or connections.reach or connections.delay_spread
        if blocks:
            connections.connect(synapses, blocks, distance, only_where)
        elif is_drawn or self._delays or any(rule.text.initial for rule in self.rules):
            raise CircuitError(
                f"The rule of {synapses.name} has `initial`, a density, a reach or a delay for "
                "each synapse, so it must connect them itself. Give `blocks`."
            )
        elif hasattr(synapses, "transmit"):  # Brian2 takes no `delay =` before `connect`
            synapses.transmit.variables["delay"].set_value(float(connections.delays))
        for rule in self.rules:
            rule.start(synapses)
        for name, (own, wired) in self._delays.items():
            pathway = getattr(synapses, name)
            set_initial(pathway, "delay", wired)  # apart, since Brian2 takes one `rand()` at a time
            drawn = pathway.delay[:].copy()
            set_initial(pathway, "delay", own)
            set_initial(pathway, "delay", pathway.delay[:] + drawn)


def _taken(site: Site) -> set[str]:
    """The names that mean something on these synapses before any rule comes."""
    usual = site.transmission
    code = usual.model, usual.on_pre, usual.only_while, site.only_while, site.mask or ""
    taken: set[str] = OF_BRIAN2 | OF_THE_CIRCUIT | get_identifiers(" ".join(code))
    for end, cells in site.cells.items():
        taken |= {*cells.variables, *(f"{name}_{end}" for name in cells.variables)}
    return taken


def _name_of(way: Pathway, number: int) -> str:
    """Brian2 runs pathways in the order of their names, so the rule's own name comes last."""
    return f"learn_on_{way.end}_{number}_{way.name}"


def _promise(rule: Adaptation) -> WeightUpdate:
    text, site, prunes = rule.text, rule.site, rule.text.given("prunes")
    is_alone = len(text.equation) == 1 and not text.given("needs_spikes")
    return WeightUpdate(
        bounds=(rule.low, rule.high),
        change=renamed(text.equation[0].expression, rule.names) if is_alone else None,
        spares_itself=site.mask == "i != j",
        prunes=bool(prunes and not text.memory),
        waking=site.sends if prunes == "while silent" else None,
    )
