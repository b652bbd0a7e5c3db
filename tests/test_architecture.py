"""Imports run one way, and the public names exist."""

import ast

import pytest

import structlat
from tests.conftest import ROOT

# Each part may import only from those before it. Kernels sit above the layouts that they read.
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
LAYOUTS = {"structlat.features.templates", "structlat.features.token_templates"}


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
        for name in set(imports(path)) - (LAYOUTS if part == "kernels" else set()):
            top, below, *_ = [*name.split("."), None]
            assert top not in ("corpora", "recipes", "tests"), path
            assert top != "structlat" or below in [None, *ORDER[: ORDER.index(part) + 1]], (
                path,
                name,
            )


def test_recipes_use_only_public_names():
    public = {"structlat", *(f"structlat.{name}" for name in structlat.__all__)}
    for path in [*ROOT.glob("recipes/**/*.py"), *ROOT.glob("corpora/*.py")]:
        assert {name for name in imports(path) if name.startswith("structlat")} <= public, path


def test_every_public_name_exists():
    for owner in (structlat, structlat.bounds, structlat.decode, structlat.metrics):
        assert all(getattr(owner, name) for name in owner.__all__)
