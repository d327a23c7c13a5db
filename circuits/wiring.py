"""A circuit's Brian2 objects, and how an experiment meets them."""

import inspect
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

import brian2
from brian2.core.namespace import DEFAULT_UNITS
from brian2.core.variables import ArrayVariable, Subexpression, VariableView

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.engine.simulator import own_arrays, value_of
from perceptlab.circuits.parameters import CircuitError, Constants, Parameters, unknown
from perceptlab.circuits.parts import within
from perceptlab.circuits.quantities import unit_symbol

# Besides those that periods name: the first step of a trial, the last in which it learns, whether
# a learning trial has a category, and whether a manipulation adds noise.
AUTOMATIC = frozenset({"learning", "starting", "updating", "taught", "untaught", "noisy"})


@dataclass(frozen=True)
class Period:
    """A stretch of a trial, by default one time step.

    Each name in `on` is a switch. Shared variables of that name are 1 while it is on, and 0 in
    other periods; see also `only_while`. `values` sets shared variables to other values.
    """

    duration: brian2.Quantity | None = None
    on: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    until_stable: bool = False  # it repeats until the state recurs
    filmed: bool = False  # the state at its end is a frame of the settling cue


@dataclass(frozen=True)
class Port:
    """A variable, or a subgroup's part of one."""

    group: Any
    variable: Any
    part: slice

    @cached_property
    def array(self) -> Array:
        return value_of(self.variable)[self.part]


class Wiring:
    """What `Circuit.build` returns. Iterating gives the objects, and `wiring[name]` one of them.

    As in Brian2's `run`, equations can use the variables of the code that makes it. They can
    use the circuit's parameters and `namespace` too.
    """

    def __init__(
        self,
        objects: Iterable[Any],
        *,
        stimulus: VariableView,
        responses: Mapping[str, VariableView],
        learned: Iterable[VariableView] = (),
        teacher: VariableView | None = None,
        training: Sequence[Period] = (Period(),),
        testing: Sequence[Period] | None = None,
        settling: VariableView | None = None,
        ink: Any = 1,
        axes: Mapping[str, tuple[str, ...]] | None = None,
        namespace: Mapping[str, Any] | None = None,
    ) -> None:
        given = list({each.id: each for each in objects}.values())
        inner = {each.id for top in given for each in within(*top.contained_objects)}
        self.objects = [each for each in given if each.id not in inner]
        caller: Any = inspect.currentframe()
        names = {**(namespace or {}), **caller.f_back.f_globals, **caller.f_back.f_locals}
        # Brian2 has its units already, and would warn of a copy that was sent to a worker.
        units = {n for n in names.keys() & DEFAULT_UNITS if isinstance(names[n], brian2.Quantity)}
        self._adopt({n: each for n, each in names.items() if n[0] != "_" and n not in units})
        listed = {each.id for each in self.everything}
        for name, each in caller.f_back.f_locals.items():
            is_whole = isinstance(each, brian2.BrianObject) and not isinstance(
                each, brian2.Subgroup
            )
            if is_whole and each.id not in listed:
                raise CircuitError(f"{name} is not among the objects of the Wiring. Add it there.")
        self.stimulus, self.ink = self._port(stimulus, "stimulus"), float(ink)
        if not brian2.have_same_dimensions(ink, stimulus.dim):
            raise CircuitError(f"{stimulus.name} has a unit. Say what ink is, as in ink=100 * Hz.")
        self.teacher = None if teacher is None else self._port(teacher, "teacher")
        self.settling = None if settling is None else self._port(settling, "settling")
        self.responses = {name: self._port(view, "responses") for name, view in responses.items()}
        by_rule = []
        for group in self.groups.values():
            for name, first in getattr(group, "_learns", {}).items():
                by_rule.append(getattr(group, name))
                if first:
                    setattr(group, name, first)
        ports = (self._port(view, "learned") for view in (*by_rule, *learned))
        self.learned = {f"{p.variable.name}_{self.name_of(p.group)}": p for p in ports}
        self.axes = dict(axes or {})
        self.clock = min((each.clock for each in self.everything), key=lambda each: each.dt_)
        if not any("learning" in each.on.split() for each in training):
            testing = training if testing is None else testing
            training = [replace(each, on=f"{each.on} learning") for each in training]
        self.training = self._timed(training)
        unlearning = [replace(each, on=each.on.replace("learning", "")) for each in training]
        self.testing = self._timed(unlearning if testing is None else testing)
        self.settles = any(each.until_stable for each in self.testing)
        if self.settles and not self.settling:
            raise CircuitError("A period that lasts until_stable needs a Wiring with settling=.")
        periods = (*self.training, *self.testing)
        self._switches = AUTOMATIC.union(*({*each.on.split(), *each.values} for each in periods))
        for name in sorted(self._switches - AUTOMATIC - self._gates()):
            if not self.holders(name):
                raise CircuitError(
                    f"A period sets {name!r}, but no group has `{name} : 1 (shared)`."
                )

    def _adopt(self, names: Mapping[str, Any]) -> None:
        """Give each group those names, and call one without a name as its variable is called."""
        self.everything = list({each.id: each for each in within(*self.objects)}.values())
        self._asleep = {each.id for each in self.everything if not each.active}
        variables = {v.id: k for k, v in names.items() if isinstance(v, brian2.BrianObject)}
        self.groups: dict[str, Any] = {}
        sources: list[Any] = [
            names,
            *(each for each in [names.get("self")] if isinstance(each, Parameters)),
        ]
        for each in self.everything:
            if isinstance(each, brian2.Group) and not hasattr(each, "queue"):
                each.namespace = Constants(
                    each.namespace or {}, Constants(*sources, hidden=each.variables)
                )
                is_automatic = each.name.rstrip("_0123456789") == type(each).__name__.lower()
                if not isinstance(each, brian2.Subgroup):
                    self.groups[
                        variables.get(each.id, each.name) if is_automatic else each.name
                    ] = each

    def _port(self, view: Any, role: str) -> Port:
        if not isinstance(view, VariableView):
            raise CircuitError(f"Give {role} a group's variable, such as cells.v, not {view!r}.")
        group, part, variable = view.group, slice(None), view.variable
        if view.index_var_name == "_sub_idx" and isinstance(variable, ArrayVariable):
            cells = view.index_var.get_value()  # the subgroup of `cells[:2].v` is gone by now
            group, part = variable.owner, slice(int(cells[0]), int(cells[-1]) + 1)
        elif isinstance(group, brian2.Subgroup):
            group, part = group.source, slice(group.start, group.stop)
        if not (own := [each for each in self.groups.values() if each.id == group.id]):
            raise CircuitError(f"{role} names {group.name}, which is not among the objects.")
        is_derived = isinstance(variable, Subexpression) or variable.owner.id != group.id
        if is_derived and role in ("responses", "settling"):
            own[0].variables.add_array(kept := f"last_{view.name}", len(group), view.dim)
            self.everything.append(own[0].run_regularly(f"{kept} = {view.name}", when="after_end"))
            variable = own[0].variables[kept]
        elif is_derived or not isinstance(variable, ArrayVariable):
            raise CircuitError(f"{role} cannot be {view.name}. Declare it as `{view.name} : 1`.")
        return Port(own[0], variable, part)

    def _gates(self) -> frozenset[str]:
        return frozenset[str]().union(*(getattr(o, "_only_while", ()) for o in self.everything))

    def _timed(self, periods: Sequence[Period]) -> list[Period]:
        """With their durations, and with periods for the single steps that something waits for."""
        step = self.clock.dt
        timed = [replace(p, duration=step if p.duration is None else p.duration) for p in periods]
        for each in timed:
            if not brian2.have_same_dimensions(each.duration, step) or each.duration < step * 0.999:
                raise CircuitError(
                    f"A period must last one time step or more, not {each.duration}."
                )
        learning = [at for at, each in enumerate(timed) if "learning" in each.on.split()]
        for name, places in (("updating", learning[-1:]), ("starting", [0])):
            for at in places if name in self._gates() or self.holders(name) else ():
                whole: Any = timed[at]
                single = replace(whole, duration=step, on=f"{whole.on} {name}")
                pair = [single, replace(whole, duration=whole.duration - step)]
                pair = pair[:: 1 if name == "starting" else -1]
                pair[0] = replace(pair[0], filmed=False)
                timed[at : at + 1] = pair if whole.duration > 1.5 * step else [single]
        return timed

    def __iter__(self) -> Iterator[Any]:
        return iter(self.objects)

    def __getitem__(self, name: str) -> Any:
        if name not in self.groups:
            raise CircuitError(unknown("group", name, self.groups))
        return self.groups[name]

    def name_of(self, group: Any) -> str:
        return next(name for name, each in self.groups.items() if each.id == group.id)

    def holders(self, name: str) -> list[Any]:
        """The shared variables of this name."""
        found = (v for group in self.groups.values() for v in own_arrays(group) if v.name == name)
        return list({id(each): each for each in found if each.scalar}.values())

    @cached_property
    def units(self) -> dict[str, str]:
        """Of those responses and learned variables that have one."""
        ports = (self.responses | self.learned).items()
        symbols = {name: unit_symbol(port.variable.dim) for name, port in ports}
        return {name: symbol for name, symbol in symbols.items() if symbol != "1"}

    @cached_property
    def rewarded(self) -> list[str]:
        """The groups that have the shared variable `reward`."""
        held = {id(each) for each in self.holders("reward")}
        return [n for n, g in self.groups.items() if any(id(v) in held for v in own_arrays(g))]

    def during(
        self, period: Period, on: Collection[str] = ()
    ) -> tuple[list[Any], list[tuple[Any, float]]]:
        """The objects that run, and the value of each switch's variables."""
        on = {*on, *period.on.split()}
        values = {name: float(period.values.get(name, name in on)) for name in self._switches}
        awake = (each for each in self.everything if each.id not in self._asleep)
        return (
            [each for each in awake if getattr(each, "_only_while", set()) <= on],
            [(each, values[name]) for name in sorted(values) for each in self.holders(name)],
        )

    def enter(self, period: Period, taught: bool = False) -> brian2.Quantity:
        """Set the switches for a `Network` of one's own. Returns how long to run it for."""
        is_training = any(period is each for each in self.training)
        active, values = self.during(period, ["taught" if taught else "untaught"] * is_training)
        # A group passes this on to its parts, so they come last.
        for each in sorted(self.everything, key=lambda each: not each.contained_objects):
            each.active = any(each is one for one in active)
        for variable, value in values:
            variable.set_value(value)
        return period.duration
