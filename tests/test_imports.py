"""Imports point one way. `lint-imports` checks the layers, but cannot read Cython."""

import graphlib
import re
from pathlib import Path

import grimp

import hedgerow.core

CORE = Path(__file__).parents[1] / "engine" / "hedgerow" / "core"
BELOW_THE_CORE = {
    "errors",
    "limits",
    "lists",
    "mail",
    "names",
    "packing",
    "results",
    "settings",
    "times",
    "traits",
}
OUTSIDE = {"collections", "cpython", "cython", "decimal", "libc", "libcpp", "numbers", "numpy"}
OUTSIDE |= {"contextlib", "enum", "functools", "unicodedata2"}


def imports_of_the_core():
    found = {}
    for source in [*CORE.rglob("*.pyx"), *CORE.rglob("*.pxd"), *CORE.glob("*/*.py")]:
        text = re.sub(
            r"from (hedgerow(?:\.core)?) c?import (\w+)", r"import \1.\2", source.read_text()
        )
        modules = re.findall(
            r"^\s*(?:from|c?import) ([\w.]+)(?: c?import | as |$)", text, re.MULTILINE
        )
        name = ".".join(source.relative_to(CORE.parents[1]).with_suffix("").parts)
        found.setdefault(name, set()).update(modules)
    return found


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph("hedgerow", "hedgerow_service", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert sum(map(len, imports.values())) > 100
    core = imports_of_the_core()
    graphlib.TopologicalSorter(
        imports | core | {"hedgerow.core": core.keys()}
    ).prepare()  # raises at a cycle


def test_the_core_imports_only_what_lies_below_it():
    imports = imports_of_the_core()
    assert "hedgerow.core.trees.repair" in imports["hedgerow.core.model.learn"]
    others = set().union(*imports.values()) - imports.keys()
    inner = {name for name in others if name.startswith("hedgerow")}
    assert inner <= {f"hedgerow.{name}" for name in BELOW_THE_CORE}
    assert {name.partition(".")[0] for name in others - inner} <= OUTSIDE


def test_the_cores_stub_names_all_that_it_offers():
    stub = (CORE / "__init__.pyi").read_text()
    names = re.findall(r"^(?:class |def )?([A-Za-z]\w*)[:(]", stub, re.MULTILINE)
    assert sorted(names) == sorted(hedgerow.core.__all__)
