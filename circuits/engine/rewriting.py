"""Changes to Brian2's C++ statements that let a compiler vectorise them."""

import re
from collections.abc import Mapping
from typing import Any

SIGNATURE = "void run(%PARAMETERS%)"
POWER_OF_EXP = re.compile(r"_vector_pow\(_vector_exp\(((?:[^()]|\([^()]*\))*)\), (\d[\d.e-]*)\)")
BY_REFRACTORINESS = re.compile(r"if\(!not_refractory\)\s*(\w+) = (.*);\s*else\s*\1 = (.*);")
UNLESS_REFRACTORY = re.compile(r"if\(not_refractory\)\s*(\w+) = _\1;")
MOST_WIDENED = 4096  # flags, which are kept on the stack


def with_vector_maths(body: str) -> str:
    support, loop = body.split(SIGNATURE)
    loop = re.sub(r"\b(?:_brian_|_)?(exp|exprel|pow)\(", r"_vector_\1(", loop)
    loop = POWER_OF_EXP.sub(r"_vector_exp(\2 * (\1))", loop)  # as SymPy likes to write it
    return support + SIGNATURE + loop


def with_wide_flags(body: str, arrays: Mapping[str, Any]) -> str:
    """One byte among doubles would make a loop take 64 cells at a time, or else one."""
    if "%WIDEN%" not in body:
        return body
    before, loop, after = re.split("%WIDEN%|%NARROW%", body)
    for name, each in arrays.items():
        uses = loop.count(own := f"{name}[_idx]")
        if each.dtype == bool and 0 < uses == loop.count(name) and each.size <= MOST_WIDENED:
            wide, for_all = f"{name}wide", f"for (int _k = 0; _k < {each.size}; _k++)"
            before += f"int64_t {wide}[{each.size}];\n{for_all} {wide}[_k] = {name}[_k];\n"
            if f"{own} =" in loop:
                after = f"{for_all} {name}[_k] = {wide}[_k];\n{after}"
            loop = loop.replace(own, f"{wide}[_idx]")
    return before + re.sub(r"\bchar\b", "int64_t", loop) + after


def without_branches(body: str) -> str:
    """For refractory cells both ways are worked out, and one is then chosen."""
    body = BY_REFRACTORINESS.sub(r"\1 = _either(not_refractory, \3, \2);", body)
    return UNLESS_REFRACTORY.sub(r"\1 = _either(not_refractory, _\1, \1);", body)
