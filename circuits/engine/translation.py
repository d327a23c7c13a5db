"""Turns a network into C++. Brian2 translates every statement; our templates add the loops."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from uuid import UUID

import brian2
import numpy as np
from brian2.codegen.generators.cpp_generator import CPPCodeGenerator, c_data_type
from brian2.codegen.templates import Templater
from brian2.core.base import BrianObjectException
from brian2.core.functions import DEFAULT_CONSTANTS, DEFAULT_FUNCTIONS
from brian2.core.namespace import DEFAULT_UNITS
from brian2.core.variables import Constant
from brian2.devices.cpp_standalone.codeobject import CPPStandaloneCodeObject
from brian2.groups.group import CodeRunner
from brian2.parsing.rendering import CPPNodeRenderer

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.engine.blocks import Blocks, Promises
from perceptlab.circuits.engine.builds import NotCompilableError
from perceptlab.circuits.engine.loops import loops_for
from perceptlab.circuits.engine.simulator import MONITORS
from perceptlab.circuits.engine.statements import Body

TEMPLATES = Path(__file__).with_name("templates")
INTEGRATING = "state_updater", "subexpression_updater"
CLOCKS = brian2.Clock, getattr(brian2, "EventClock", None)  # older versions have no `run_at`
STOCK_FUNCTIONS = brian2.TimedArray, brian2.BinomialFunction
INCLUDE = re.compile(r"^\s*#\s*include\b.*$", re.MULTILINE)


class _Generator(CPPCodeGenerator):  # type: ignore[misc]
    universal_support_code = ""  # the library has it once
    arrays: ClassVar[dict[str, Any]] = {}  # of the translation that is under way

    def get_array_name(self, var: Any, access_data: bool = True) -> str:
        self.arrays[f"_array{id(var)}_"] = var
        return f"_array{id(var)}_"

    def translate_statement_sequence(self, scalar: Any, vector: Any) -> Any:
        """Templates get their code from `body`."""
        updaters = filter(None, (getattr(self.owner, name, None) for name in INTEGRATING))
        integrates = any(self.name.startswith(f"{updater.name}_codeobject") for updater in updaters)
        keywords = self.determine_keywords()
        body = Body(self, scalar.get(None, []), vector.get(None, []), integrates)
        return {None: []}, {None: []}, keywords | {"body": body}


class BlockCodeObject(CPPStandaloneCodeObject):  # type: ignore[misc]
    templater = Templater("perceptlab.circuits.engine", ".cpp", {"c_data_type": c_data_type})
    generator_class = _Generator

    def run_block(self, block: str) -> None:
        pass


class Unpruned(NamedTuple):
    """What the library knows of the zeros among some weights."""

    weights: Any
    run: int  # so many share a flag
    flags: Array
    unknown: Array  # the flags for weights that it has not seen


@dataclass
class Translation:
    """The source, and what each of its slots must point to."""

    source: str = ""
    options: list[dict[str, Any]] = field(default_factory=list)  # that functions ask the compiler
    arrays: list[Any] = field(default_factory=list)  # Brian2's variables, or NumPy arrays
    constants: list[tuple[Any, str]] = field(default_factory=list)  # an owner and a name
    runners: list[CodeRunner] = field(default_factory=list)
    pathways: dict[CodeRunner, Blocks | None] = field(default_factory=dict)
    unpruned: list[Unpruned] = field(default_factory=list)
    drawing: set[UUID] = field(default_factory=set)  # the runners that need random numbers
    skipped: list[Any] = field(default_factory=list)  # variables that some loops do not look at
    has_users_code: bool = False  # a function that Brian2 itself does not provide

    def slot(self, array: Any) -> int:
        if not any(known is array for known in self.arrays):
            self.arrays.append(array)
        return next(n for n, known in enumerate(self.arrays) if known is array)


def require_compilable(objects: Sequence[Any]) -> None:
    for member in objects:
        template = TEMPLATES / f"{getattr(member, 'template', 'stateupdate')}.cpp"
        if type(member).run is not brian2.BrianObject.run or not template.exists():
            raise NotCompilableError(f"{member.name} ({type(member).__name__}) cannot be compiled")
        if type(member.clock) not in CLOCKS:
            raise NotCompilableError(f"The clock of {member.name} cannot be compiled")


def translate(
    network: Any,
    namespace: Mapping[str, Any],
    objects: Sequence[Any],
    promises: Promises,
    clocks: Sequence[UUID],
) -> Translation:
    """The objects must have `BlockCodeObject` as their `codeobj_class`. `clocks` are their ids."""
    made, runners = Translation(), [member for member in objects if isinstance(member, CodeRunner)]
    loops = loops_for(objects, runners, promises)
    made.unpruned = [
        Unpruned(runner.group.variables["w"], loop["run"], loop["pruned"], loop["pruned"].copy())
        for runner, loop in zip(runners, loops, strict=True)
        if loop["prunes"]
    ]
    own = [runner.template_kwds for runner in runners]
    try:
        for runner, loop in zip(runners, loops, strict=True):
            runner.template_kwds = {**(runner.template_kwds or {}), **loop}
        network.before_run(namespace)
        if any(member.code_objects and member not in runners for member in objects):
            raise NotCompilableError("An object with code of its own cannot be compiled")
        made.runners = [runner for runner in runners if runner.code_objects]
        kernels = [_kernel(runner, made) for runner in made.runners]
    except BrianObjectException as error:
        # Brian2 has the same error for code that no target takes.
        cause = error.__cause__
        if isinstance(cause, NotImplementedError) and "implementation" in str(cause):
            raise NotCompilableError(f"{error._brian_objname} has no C++ form") from None
        raise
    finally:
        _Generator.arrays.clear()
        for runner, keywords in zip(runners, own, strict=True):
            runner.template_kwds = keywords
            if hasattr(runner, "queue"):
                runner._pushspikes_codeobj = None
    headers = [f"#include {name}" for option in made.options for name in option.get("headers", ())]
    made.source = BlockCodeObject.templater.env.get_template("library.cpp").render(
        kernels=kernels,
        integrates=any(_has_dynamics(runner.group) for runner in made.runners),
        clock_count=len(clocks),
        clock_of=[clocks.index(runner.clock.id) for runner in made.runners],
        includes=dict.fromkeys([*headers, *(line for k in kernels for line in k["includes"])]),
        support=CPPCodeGenerator.universal_support_code,
    )
    return made


def _has_dynamics(group: Any) -> bool:
    """Whether a group has differential equations."""
    return bool(hasattr(group, "equations") and group.equations.diff_eq_names)


def _kernel(runner: CodeRunner, made: Translation) -> dict[str, Any]:
    """One object's function, with names that do not depend on the process."""
    code, keywords = runner.codeobj, runner.template_kwds
    if not isinstance(code, BlockCodeObject):
        raise NotCompilableError(f"The method of {runner.name} cannot be compiled")
    body, named = str(code.code), _Generator.arrays
    arrays = {name: named[name] for name in re.findall(r"\b_array\d+_", body)}
    if runner.template == "spikegenerator":
        arrays["_spike_counts"] = np.array([len(runner.variables["_timebins"])], np.int32)
    if "_unpruned" in body:
        arrays["_unpruned"] = keywords["pruned"]
    if keywords["silent"] or keywords["idle_without"]:
        made.skipped += [array for array in arrays.values() if hasattr(array, "get_value")]
    declarations = []
    for name, variable in sorted(code.variables.items()):
        if isinstance(variable, brian2.Function):
            is_default = variable in DEFAULT_FUNCTIONS.values()
            made.has_users_code |= not (is_default or isinstance(variable, STOCK_FUNCTIONS))
            tables = variable.implementations[BlockCodeObject].get_namespace(code.owner) or {}
            arrays |= {key: np.ascontiguousarray(table) for key, table in tables.items()}
        elif isinstance(variable, Constant) and re.search(rf"\b_v0_{name}\b", body):
            value = _value(runner, name, variable, made)
            declarations.append(f"const {c_data_type(variable.dtype)} _v0_{name} = {value};")
    body = re.sub(r"static (\w+\* _namespace)", r"static thread_local \1", body)
    parameters = ["Context& _context"]
    for number, (name, array) in enumerate(arrays.items()):
        local = f"_array{number}" if name.startswith("_array") else name
        parameters.append(f"{c_data_type(array.dtype)}* __restrict {local}")
        body = body.replace(name, local)
    body = body.replace("%PARAMETERS%", ", ".join(parameters))
    body = body.replace("%RUNNER%", str(made.runners.index(runner)))
    body = body.replace("%CONSTANTS%", "\n".join(declarations))
    kernel: dict[str, Any] = {"includes": INCLUDE.findall(body), "room": None, "events": None}
    if hasattr(runner, "queue"):
        body = body.replace("%QUEUE%", str(len(made.pathways)))
        made.pathways[runner] = keywords["wiring"]
    if isinstance(runner, MONITORS):
        most = len(runner.source) if runner.template == "spikemonitor" else 1
        kernel["room"] = made.slot(runner.variables["N"]), most
    if runner.template == "threshold":
        kernel["events"] = made.slot(keywords["eventspace_variable"]), len(runner.group)
    if "rand" in body:
        made.drawing.add(runner.id)
    made.options.append(code.compiler_kwds)
    arguments = [(c_data_type(array.dtype), made.slot(array)) for array in arrays.values()]
    kernel |= {"body": INCLUDE.sub("", body), "arguments": arguments}
    return kernel


def _value(runner: CodeRunner, name: str, constant: Constant, made: Translation) -> str:
    """Sizes and units are compiled in. Values from a namespace are read as the code runs."""
    is_own = name in runner.group.variables or name in getattr(runner, "variables", ())
    if is_own or name in DEFAULT_UNITS or name in DEFAULT_CONSTANTS:
        return str(CPPNodeRenderer().render_expr(repr(np.asarray(constant.value).item())))
    made.constants.append((runner.group, name))
    return f"_context.constants[{len(made.constants) - 1}]"
