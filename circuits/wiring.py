"""A circuit's Brian2 objects, and how an experiment meets them."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Self
from uuid import UUID

import brian2
from brian2 import BrianObject, Group, Quantity, Subgroup
from brian2.core.namespace import DEFAULT_UNITS
from brian2.core.variables import ArrayVariable, Subexpression, VariableView

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.engine.blocks import WeightUpdate
from perceptlab.circuits.engine.simulator import own_arrays, value_of
from perceptlab.circuits.parameters import CircuitError, Constants, Parameters, unknown
from perceptlab.circuits.parts import within
from perceptlab.circuits.quantities import unit_symbol
from perceptlab.circuits.roles import role_of

# Besides those that periods name: the first step of a trial, the last in which it learns, whether
# a learning trial has a category, and whether a manipulation adds noise.
AUTOMATIC = frozenset({"learning", "starting", "updating", "taught", "untaught", "noisy"})


@dataclass(frozen=True)
class Period:
    """A stretch of a trial, such as the time for which the stimulus is shown.

    Parameters
    ----------
    duration
        How long it lasts, as a Brian2 time. By default it is one time step.
    on
        The switches that are on, with spaces between. A shared variable with a switch's name is 1
        while that is on, and 0 in other periods. See also `only_while`.
    values
        Other values for shared variables, by name. They too are 0 in other periods.
    until_stable
        Whether the period repeats until the state that the `Wiring` calls `settling` recurs.
    filmed
        Whether a test keeps that state, at the end of this period, as a frame.

    Examples
    --------
    >>> from brian2 import ms
    >>> trial = [Period(50 * ms), Period(200 * ms, "showing learning")]
    """

    duration: Quantity | None = None
    on: str = ""
    values: Mapping[str, float | Quantity] = field(default_factory=dict)
    _: KW_ONLY
    until_stable: bool = False
    filmed: bool = False

    @property
    def switches(self) -> list[str]:
        """The names in `on`."""
        return self.on.split()

    @property
    def seconds(self) -> float:
        """The duration in seconds. It is 0 until a `Wiring` has filled in a missing one."""
        return float(self.duration or 0)

    def switched(self, switch: str, on: bool) -> Self:
        """The same period with one `switch` turned `on`, or off."""
        others = [name for name in self.switches if name != switch]
        return replace(self, on=" ".join([*others, switch] if on else others))


@dataclass(frozen=True)
class Port:
    """A variable, or a subgroup's part of one."""

    group: Group
    variable: ArrayVariable
    part: slice

    @cached_property
    def array(self) -> Array:
        """The variable's own memory."""
        return value_of(self.variable)[self.part]


class Wiring:
    """What `Circuit.build` returns: Brian2 objects, and where an experiment meets them.

    Iterating gives the objects, and `wiring[name]` gives one group. As in Brian2's `run`,
    equations can use the variables of the code that makes the wiring. They can use the circuit's
    parameters too.

    Parameters
    ----------
    objects
        All the circuit's groups, synapses and monitors.
    stimulus
        The variable that gets the pixels, such as `retina.x`.
    responses
        The variables or subexpressions that are read when a test ends, by name.
    learned
        Variables that outlast a phase and are saved, besides the weights of any `Rule`.
    teacher
        The variable that gets 1 for the category of a learning trial, and 0 for the others.
    training
        The periods of a learning trial. If none has the switch `learning`, all get it.
    testing
        The periods of a test. By default they are those of `training`, without `learning`.
    settling
        The state of which a test keeps frames, as an attractor settles.
    ink
        The value that full ink gives `stimulus`, with its unit.
    axes
        Names for the axes of a projection's weights in result files, by projection.
    namespace
        Further constants for the equations, which go before the variables of the code.

    Examples
    --------
    >>> from brian2 import NeuronGroup
    >>> cells = NeuronGroup(4, "x : 1\\nbright = x**2 : 1", name="cells")
    >>> wiring = Wiring([cells], stimulus=cells.x, responses={"out": cells.bright})
    >>> len(wiring["cells"])
    4
    """

    def __init__(
        self,
        objects: Iterable[BrianObject],
        *,
        stimulus: VariableView,
        responses: Mapping[str, VariableView],
        learned: Iterable[VariableView] = (),
        teacher: VariableView | None = None,
        training: Sequence[Period] = (Period(),),
        testing: Sequence[Period] | None = None,
        settling: VariableView | None = None,
        ink: float | Quantity = 1,
        axes: Mapping[str, tuple[str, ...]] | None = None,
        namespace: Mapping[str, object] | None = None,
    ) -> None:
        given = {top.id: top for top in objects}.values()
        inner = {part.id for top in given for part in within(*top.contained_objects)}
        self.objects: list[BrianObject] = [top for top in given if top.id not in inner]
        self._asleep = {part.id for part in self.everything if not part.active}

        # Brian2's own `run` finds names in its caller's frame, and pasted code relies on that.
        frame = inspect.currentframe()
        assert frame and frame.f_back
        variables = frame.f_back.f_locals
        self._require_listed(variables)
        self.groups = self._named_groups({**frame.f_back.f_globals, **variables}, namespace or {})

        self.stimulus, self.ink = self._port(stimulus, "stimulus"), float(ink)
        if not brian2.have_same_dimensions(ink, stimulus.dim):
            raise CircuitError(f"{stimulus.name} has a unit. Say what ink is, as in ink=100 * Hz.")
        self.teacher = None if teacher is None else self._port(teacher, "teacher")
        self.settling = None if settling is None else self._port(settling, "settling")
        self.responses = {name: self._port(view, "responses") for name, view in responses.items()}
        ports = [self._port(view, "learned") for view in (*self._learned_by_rules(), *learned)]
        self.learned = {f"{p.variable.name}_{self.name_of(p.group)}": p for p in ports}
        self.axes = dict(axes or {})

        self.clock = min((part.clock for part in self.everything), key=lambda clock: clock.dt_)
        if testing is None:
            testing = [period.switched("learning", False) for period in training]
        if not any("learning" in period.switches for period in training):
            training = [period.switched("learning", True) for period in training]
        self._single_steps = set(filter(self._is_heard, ("starting", "updating")))
        self.planned_training, self.planned_testing = self._filled(training), self._filled(testing)
        self.training = self.timed(self.planned_training)
        self.testing = self.timed(self.planned_testing)
        self.settles = any(period.until_stable for period in self.testing)
        if self.settles and not self.settling:
            raise CircuitError("A period that lasts until_stable needs a Wiring with settling=.")
        named = ({*period.switches, *period.values} for period in (*training, *testing))
        self.switches: frozenset[str] = AUTOMATIC.union(*named)
        unheard = sorted(name for name in self.switches - AUTOMATIC if not self._is_heard(name))
        if unheard:
            raise CircuitError(
                f"A period sets {unheard[0]!r}, but no group has `{unheard[0]} : 1 (shared)`."
            )

    @property
    def everything(self) -> list[BrianObject]:
        """The objects and all that they contain."""
        return list({part.id: part for part in within(*self.objects)}.values())

    @property
    def promises(self) -> dict[UUID, WeightUpdate]:
        """What the code of the learning rules promises the engine, by the id of its runner."""
        roles = {part.id: role_of(part) for part in self.everything}
        return {runner: role.promise for runner, role in roles.items() if role.promise}

    def _require_listed(self, variables: Mapping[str, object]) -> None:
        listed = {part.id for part in self.everything}
        for name, value in variables.items():
            if isinstance(value, Subgroup):
                continue
            if isinstance(value, BrianObject) and value.id not in listed:
                raise CircuitError(f"{name} is not among the objects of the Wiring. Add it there.")

    def _named_groups(
        self, variables: Mapping[str, object], namespace: Mapping[str, object]
    ) -> dict[str, Group]:
        """Give each group these names. One without a name is called as its variable is."""
        circuit = variables.get("self")
        parameters = Constants(circuit) if isinstance(circuit, Parameters) else Constants()
        # Brian2 refuses private names. It has its units already, and would warn of a copy.
        private = [name for name in (*namespace, *variables) if name.startswith("_")]
        names = Constants(namespace, variables, parameters, hidden=[*private, *DEFAULT_UNITS])
        held_by = {own.id: name for name, own in variables.items() if isinstance(own, BrianObject)}
        groups = {}
        for group in self.everything:
            if not isinstance(group, Group) or hasattr(group, "queue"):
                continue
            around = Constants(names, hidden=group.variables)
            group.namespace = Constants(group.namespace or {}, around)
            if not isinstance(group, Subgroup):
                is_automatic = group.name.rstrip("_0123456789") == type(group).__name__.lower()
                groups[held_by.get(group.id, group.name) if is_automatic else group.name] = group
        return groups

    def _learned_by_rules(self) -> Iterator[VariableView]:
        for group in self.groups.values():
            for name, first_value in role_of(group).learned.items():
                if first_value:
                    setattr(group, name, first_value)
                yield getattr(group, name)

    def _port(self, view: VariableView, role: str) -> Port:
        if not isinstance(view, VariableView):
            raise CircuitError(f"Give {role} a group's variable, such as cells.v, not {view!r}.")
        group, part, variable = view.group, slice(None), view.variable
        if view.index_var_name == "_sub_idx" and isinstance(variable, ArrayVariable):
            cells = view.index_var.get_value()  # the subgroup of `cells[:2].v` is gone by now
            group, part = variable.owner, slice(int(cells[0]), int(cells[-1]) + 1)
        elif isinstance(group, Subgroup):
            group, part = group.source, slice(group.start, group.stop)
        owner = next((own for own in self.groups.values() if own.id == group.id), None)
        if owner is None:
            raise CircuitError(f"{role} names {group.name}, which is not among the objects.")
        is_derived = isinstance(variable, Subexpression) or variable.owner.id != group.id
        if is_derived and role in ("responses", "settling"):
            kept = f"last_{view.name}"
            owner.variables.add_array(kept, len(group), view.dim)
            owner.run_regularly(f"{kept} = {view.name}", when="after_end")
            variable = owner.variables[kept]
        elif is_derived or not isinstance(variable, ArrayVariable):
            raise CircuitError(f"{role} cannot be {view.name}. Declare it as `{view.name} : 1`.")
        return Port(owner, variable, part)

    def _is_heard(self, switch: str) -> bool:
        """Whether any object waits for this switch, or has a variable for it."""
        is_awaited = any(switch in role_of(part).switches for part in self.everything)
        return is_awaited or bool(self.holders(switch))

    def _filled(self, periods: Sequence[Period]) -> list[Period]:
        """The periods, each with a duration."""
        step = self.clock.dt
        filled = [replace(p, duration=step) if p.duration is None else p for p in periods]
        for period in filled:
            has_unit = brian2.have_same_dimensions(period.duration, step)
            if not has_unit or period.duration < step * 0.999:
                raise CircuitError(
                    f"A period must last one time step or more, not {period.duration}."
                )
        return filled

    def timed(self, periods: Sequence[Period]) -> list[Period]:
        """The `periods`, with further ones for the single steps that something waits for."""
        timed, step = list(periods), self.clock.dt
        learning = [at for at, period in enumerate(timed) if "learning" in period.switches]
        if learning and "updating" in self._single_steps:
            at = learning[-1]
            timed[at : at + 1] = _with_single_step(timed[at], step, "updating", is_first=False)
        if "starting" in self._single_steps:
            timed[:1] = _with_single_step(timed[0], step, "starting", is_first=True)
        return timed

    def __iter__(self) -> Iterator[BrianObject]:
        return iter(self.objects)

    def __getitem__(self, name: str) -> Group:
        if name not in self.groups:
            raise CircuitError(unknown("group", name, self.groups))
        return self.groups[name]

    def name_of(self, group: Group) -> str:
        """The name under which recordings and result files know a `group`."""
        return next(name for name, own in self.groups.items() if own.id == group.id)

    def holders(self, name: str) -> list[ArrayVariable]:
        """The shared variables of this `name`, in all groups."""
        return [variable for variable in self._shared if variable.name == name]

    @cached_property
    def _shared(self) -> list[ArrayVariable]:
        found = (v for group in self.groups.values() for v in own_arrays(group) if v.scalar)
        return list({id(variable): variable for variable in found}.values())

    @cached_property
    def units(self) -> dict[str, str]:
        """The unit of each response and learned variable that has one."""
        ports = (self.responses | self.learned).items()
        symbols = {name: unit_symbol(port.variable.dim) for name, port in ports}
        return {name: symbol for name, symbol in symbols.items() if symbol != "1"}

    @cached_property
    def rewarded(self) -> list[str]:
        """The names of the groups that have the shared variable `reward`."""
        return [self.name_of(variable.owner) for variable in self.holders("reward")]

    def steps(self, periods: Sequence[Period]) -> int:
        """The number of time steps in these `periods`."""
        return round(sum(period.seconds for period in periods) / float(self.clock.dt_))

    def running(self, period: Period) -> list[BrianObject]:
        """The objects that run in a `period`."""
        awake = (part for part in self.everything if part.id not in self._asleep)
        on = {*period.switches, "showing"} if self.shows(period) else set(period.switches)
        return [part for part in awake if role_of(part).switches <= on]

    def shows(self, period: Period) -> bool:
        """Whether the stimulus is on in a `period`. Without a switch `showing`, it always is."""
        return "showing" in period.switches or "showing" not in self.switches

    def values(self, period: Period) -> list[tuple[ArrayVariable, float]]:
        """The variables of all switches, each with its value in a `period`."""
        return [
            (variable, float(period.values.get(name, name in period.switches)))
            for name in sorted(self.switches)
            for variable in self.holders(name)
        ]

    def enter(self, period: Period, taught: bool = False) -> Quantity:
        """Set the switches for a `Network` of one's own, and return how long to run it for.

        Parameters
        ----------
        period
            One of the wiring's `training` or `testing`.
        taught
            Whether a learning trial has a category.
        """
        if any(period is own for own in self.training):
            period = period.switched("taught" if taught else "untaught", True)
        running = {part.id for part in self.running(period)}
        # A group passes this on to its parts, so they come last.
        for part in sorted(self.everything, key=lambda part: not part.contained_objects):
            part.active = part.id in running
        for variable, value in self.values(period):
            variable.set_value(value)
        return period.duration


def _with_single_step(period: Period, step: Quantity, switch: str, is_first: bool) -> list[Period]:
    """The period, cut so that a switch is on in its first or its last time step alone."""
    single = replace(period.switched(switch, True), duration=step)
    if period.duration < 1.5 * step:
        return [single]
    rest = replace(period, duration=period.duration - step)
    earlier, later = (single, rest) if is_first else (rest, single)
    return [replace(earlier, filmed=False), later]
