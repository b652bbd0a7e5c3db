"""Imports run one way, and the public names exist."""

import ast
from graphlib import TopologicalSorter

import pytest

import structlat
from tests.conftest import ROOT

# Each part may import only from those before it.
ORDER = [
    "errors",
    "ragged",
    "limits",
    "extras",
    "parallel",
    "cluster",
    "bounds",
    "io",
    "metrics",
    "kernels",
    "features",
    "structures",
    "learn",
    "decode",
    "tasks",
    "nltk",
    "cli",
    "__main__",
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (
                f"structlat.{a.name}" if node.module == "structlat" else node.module
                for a in node.names
            )


@pytest.mark.parametrize("part", ORDER)
def test_imports_run_one_way(part):
    package = ROOT / "structlat"
    for path in [*package.glob(f"{part}.py"), *package.glob(f"{part}/*.py")]:
        for name in imports(path):
            top, below, *_ = [*name.split("."), None]
            assert top not in ("corpora", "recipes", "tests"), path
            assert top != "structlat" or below in [None, *ORDER[: ORDER.index(part) + 1]], (
                path,
                name,
            )


def test_no_modules_import_each_other():
    package, needs = ROOT / "structlat", {}
    for path in package.rglob("[!_]*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        nodes = [
            n for n in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(n, ast.ImportFrom)
        ]
        needs[name] = {
            own for n in nodes for a in n.names for own in (n.module, f"{n.module}.{a.name}")
        }
    assert set(TopologicalSorter(needs).static_order()) >= set(needs)  # a cycle raises


def test_every_part_has_its_place():
    assert {path.stem for path in (ROOT / "structlat").glob("[!_]*")} <= set(ORDER)


def test_recipes_use_only_public_names():
    public = {"structlat", *(f"structlat.{name}" for name in structlat.__all__)}
    for path in [*ROOT.glob("recipes/**/*.py"), *ROOT.glob("corpora/*.py")]:
        assert {name for name in imports(path) if name.startswith("structlat")} <= public, path


def test_every_public_name_exists():
    for owner in (structlat, structlat.bounds, structlat.decode, structlat.metrics):
        assert all(getattr(owner, name) for name in owner.__all__)
