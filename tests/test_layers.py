"""Imports run one way, late ones included."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

from perceptlab import protocols

ROOT = Path(__file__).parents[1]
LAYERS = [
    "commands",
    "watching",
    "scripts",
    "fitting",
    "cohorts",
    "paradigms",
    "report",
    "figures",
    "results",
    "design",
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for top in ("circuits", "protocols", "stimuli")
    for path in (ROOT / top).rglob("*.py")
}
PUBLIC = {
    f"protocols.{name.name}": f"protocols.{node.module or name.name}"
    for node in ast.parse((ROOT / "protocols" / "__init__.pyi").read_text("utf-8")).body
    for name in node.names
}
EXCEPTIONS = {
    ("protocols.design.protocol", "protocols.commands"),  # `protocol.main()`
    ("protocols.design.participant", "protocols.watching.widget"),  # `participant.watch()`
    ("protocols.design.participant", "protocols.watching.panels"),  # its picture in a notebook
    ("circuits.circuit", "circuits.dynamics.discrete"),  # the default dynamics
}


def imports_of(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("perceptlab"):
            for name in node.names:
                full = f"{node.module}.{name.name}".removeprefix("perceptlab.")
                found = PUBLIC.get(full) or (full if full in MODULES else full.rpartition(".")[0])
                if (module, found) not in EXCEPTIONS:
                    yield found


GRAPH = {module: set(imports_of(module)) for module in MODULES if module != "protocols"}


def depth(module):
    top, _, rest = module.partition(".")
    folder = rest.partition(".")[0] or "commands"  # the whole package reaches every layer
    if top != "protocols":
        return len(LAYERS)
    return LAYERS.index(folder if (ROOT / top / folder).is_dir() else "scripts")


def test_no_module_is_in_a_cycle():
    assert len(list(TopologicalSorter(GRAPH).static_order())) >= len(GRAPH)


def test_no_import_reaches_up():
    assert [
        (one, other) for one in GRAPH for other in GRAPH[one] if depth(other) < depth(one)
    ] == []


def test_stimuli_circuits_and_the_engine_keep_to_themselves():
    basics = "circuits.arrays", "circuits.parameters"
    for home, allowed in (("stimuli", ()), ("circuits", ()), ("circuits.engine", basics)):
        reached = {other for one in GRAPH if one.startswith(home) for other in GRAPH[one]}
        assert not [each for each in reached if not each.startswith((home, *allowed))]


def test_dir_sees_the_names_that_are_imported_on_first_use():
    assert {f"protocols.{name}" for name in dir(protocols)} >= PUBLIC.keys() >= {"protocols.run"}
