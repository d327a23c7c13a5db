"""Generates one C++ file from a blueprint, with Brian2's `cpp_standalone` device.

Brian2 translates every equation; the templates here replace its loops. A stock synapse loop goes
through index arrays, which no compiler vectorises. Every projection is a row of all-to-all
blocks, so the indices follow from the loop counters, and the arrays are never made.

This runs in a process of its own, because Brian2's device and preferences are global.
"""

import ast
import json
import pickle
import re
import sys
from pathlib import Path
from typing import Any

import brian2
import jinja2
import numpy as np
from brian2.codegen.generators.cpp_generator import c_data_type
from brian2.core.variables import Constant
from brian2.devices.cpp_standalone.codeobject import CPPStandaloneCodeObject
from brian2.devices.cpp_standalone.device import CPPStandaloneDevice
from brian2.parsing.rendering import CPPNodeRenderer

from perceptlab.circuits.blueprint import Blueprint, Projection, Step
from perceptlab.circuits.engine.assembly import Brian2Objects
from perceptlab.circuits.parameters import CircuitError

PRUNED_RUN = 128  # neighbouring synapses that are skipped together once all of them are pruned


class BlockCodeObject(CPPStandaloneCodeObject):  # type: ignore[misc]
    templater = CPPStandaloneCodeObject.templater.derive("perceptlab.circuits.engine")


class BlockDevice(CPPStandaloneDevice):  # type: ignore[misc]
    def code_object_class(self, codeobj_class: Any = None, fallback_pref: Any = None) -> type:
        return BlockCodeObject


def _factors(term: ast.expr) -> list[str]:
    """The variables that multiply the whole term: where one of them is zero, so is the term."""
    if isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult):
        return _factors(term.left) + _factors(term.right)
    return [term.id] if isinstance(term, ast.Name) else []


def _loop(blueprint: Blueprint, projection: Projection, step: Step, group: Any) -> dict[str, Any]:
    blocks, pre, post = blueprint.block_shape(projection)
    run = max(n for n in range(1, PRUNED_RUN + 1) if post % n == 0)
    loop: dict[str, Any] = {"blocks": blocks, "pre": pre, "post": post}
    if step.kind == "sum" and post > 1:
        factors = _factors(ast.parse(step.code.strip(), mode="eval").body)
        for name in factors:
            if (
                name.endswith("_pre")
                and getattr(group.variables.get(name), "size", 0) == blocks * pre
            ):
                loop["silent"] = group.variables[name]
        loop["rows_pruned"] = (
            "w" in factors and run == post and any(s.prunes for s in projection.steps)
        )
    if step.prunes:
        loop["run"] = run
    if step.prunes == "while silent":
        loop["wakes"] = group.source.variables["a"]
    return loop


def _first_value(cached: Any) -> float | str:
    if cached is None or not np.any(cached):
        return 0
    return float(cached[0]) if np.all(cached == cached[0]) else "index"


def generate(blueprint: Blueprint) -> tuple[str, dict[str, Any]]:
    """The source of the library, and the arrays and runners that it expects."""
    brian2.prefs.reset_to_defaults()
    device = BlockDevice()
    brian2.set_device(device, build_on_run=False)
    objects = Brian2Objects(blueprint)
    arrays: dict[str, tuple[str, Any, int, float | str]] = {}
    for name, variable in objects.variables():
        size = variable.size or blueprint.sizes[name.partition(".")[0]]
        first = _first_value(device.array_cache.get(variable))
        arrays[device.get_array_name(variable)] = name, variable.dtype, size, first
    for projection in blueprint.projections:
        group = objects[projection.name]
        group._connect_called = True
        for runner in group.contained_objects:
            runner.template_kwds = dict(runner.template_kwds or {})
            runner.template_kwds["wiring"] = _loop(blueprint, projection, Step("", ""), group)
        for step in projection.steps:
            loop = _loop(blueprint, projection, step, group)
            objects._steps[f"{projection.name}.{step.name}"].template_kwds["wiring"] = loop
            if "run" in loop:
                runs = blueprint.sizes[projection.name] // loop["run"]
                flags = f"{projection.name}._pruned", np.bool_, runs, 0
                arrays[f"_array_{projection.name}__pruned"] = flags
    runners = objects.prepare()
    template = Path(__file__).with_name("templates") / "library.cpp"
    source = jinja2.Template(template.read_text("utf-8")).render(
        functions=[_function(name, runner.codeobj, arrays) for name, runner in runners.items()],
        slot={name: slot for slot, (name, *_) in enumerate(arrays.values())},
    )
    listed = [(name, np.dtype(dtype).str, *rest) for name, dtype, *rest in arrays.values()]
    return source, {"arrays": listed, "runners": list(runners)}


def _function(name: str, code_object: Any, arrays: dict[str, Any]) -> dict[str, Any]:
    body = code_object.code.cpp_file.replace("_ptr_array_", "_array_")
    body = re.sub(r"_array_\w+__synaptic_(pre|post)\[_idx\]", r"_\1", body)
    body = re.sub(r"\b_clip\((?!const)", "_branchless_clip(", body)
    used = sorted(set(re.findall(r"\b_array_\w+", body)))
    if missing := [array for array in used if array not in arrays]:
        variable = missing[0].removeprefix("_array_")
        raise CircuitError(f"{name} uses {variable}, which compiled circuits do not have.")
    render = CPPNodeRenderer().render_expr
    constants = [
        f"const {c_data_type(each.dtype)} {key} = {render(repr(np.array(each.value).item()))};"
        for key, each in code_object.variables.items()
        if isinstance(each, Constant)
    ]
    typed = [(c_data_type(arrays[array][1]), array) for array in used]
    parameters = ", ".join(f"{c_type}* __restrict {array}" for c_type, array in typed)
    body = body.replace("%PARAMETERS%", parameters).replace("%CONSTANTS%", "\n".join(constants))
    return {"body": body, "arguments": [(c_type, arrays[array][0]) for c_type, array in typed]}


if __name__ == "__main__":
    try:
        library, layout = generate(pickle.load(sys.stdin.buffer))  # piped in by `builds`
    except CircuitError as error:
        sys.exit(str(error))
    Path(sys.argv[1], "library.cpp").write_text(library, "utf-8")
    Path(sys.argv[1], "layout.json").write_text(json.dumps(layout), "utf-8")
