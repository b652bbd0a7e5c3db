"""Imports run one way, and each layer keeps to the public names of the one below."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

import structlat
from tests.conftest import ROOT

PACKAGE = ROOT / "structlat"
DOMAINS = {"tagging", "g2p", "speech"}
# A part may import only from the layers before its own. One that is not listed comes last.
LAYERS = [
    {"errors", "memory", "ragged", "registry"},
    {"arguments", "limits", "extras"},
    {"parallel", "bounds", "chunk_tags"},
    {"kernels"},
    {"cluster", "forks", "io"},
    {"executor", "metrics", "migrations", "pretrained", "search"},
    {"losses", "values"},
    {"loading"},
    {"learn", "ctc", "guarantees", "text"},
    {"decode", "estimator"},
    {"sweeps"},
    DOMAINS,
    {"custom", "nltk", "spacy", "torch", "cli"},
]


def nodes(path, kind):
    tree = ast.parse(path.read_text("utf-8"))
    tree.body = [s for s in tree.body if not ast.unparse(s).startswith("if TYPE_CHECKING")]
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def imports(path):
    """Those that run, and not those for the type checker."""
    for node in nodes(path, ast.Import):
        yield from (alias.name for alias in node.names)
    for node in nodes(path, ast.ImportFrom):
        for alias in node.names:
            yield f"structlat.{alias.name}" if node.module == "structlat" else node.module


def layer_of(part):
    return next((n for n, parts in enumerate(LAYERS) if part in parts), len(LAYERS))


@pytest.mark.parametrize("part", sorted(path.stem for path in PACKAGE.glob("[!_]*")))
def test_imports_run_one_way(part):
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for name in imports(path):
            top, imported, *_ = [*name.split("."), part]
            assert top not in ("builders", "corpora", "recipes", "tests"), path
            if top == "structlat" and imported != part:
                assert layer_of(imported) < layer_of(part), (path, name)


def test_no_modules_import_each_other():
    needs = {}
    for path in PACKAGE.rglob("[!_]*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        needs[name] = {
            module
            for node in nodes(path, ast.ImportFrom)
            for alias in node.names
            for module in (node.module, f"{node.module}.{alias.name}")
        }
    assert set(TopologicalSorter(needs).static_order()) >= set(needs)  # a cycle raises


def test_every_kernel_is_in_the_folder_that_the_cache_digests():
    for path in PACKAGE.rglob("*.py"):
        compiles = any(
            name.startswith(("numba", "structlat.kernels.jit")) for name in imports(path)
        )
        assert path.parent.name == "kernels" or not compiles, path


@pytest.mark.parametrize("path", sorted(PACKAGE.glob("cli/*.py")), ids=lambda path: path.name)
def test_commands_use_no_private_members(path):
    for node in nodes(path, ast.Attribute):
        is_private = node.attr.startswith("_") and not node.attr.endswith("__")
        assert not is_private or ast.unparse(node.value) in ("self", "cls"), ast.unparse(node)


def test_recipes_use_only_public_names():
    public = {"structlat", *(f"structlat.{name}" for name in [*structlat.__all__, "torch"])}
    for path in [*ROOT.glob("recipes/**/*.py"), *ROOT.glob("corpora/*.py")]:
        assert {name for name in imports(path) if name.startswith("structlat")} <= public, path


def test_g2p_does_not_wait_for_the_readers_of_other_tasks():
    program = "import sys, structlat.cli.main, structlat.cli.g2p; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    readers = {f"structlat.io.{name}" for name in ("spans.brat", "speech", "tags", "transcription")}
    assert "structlat.io.lexicons" in loaded and not {"rapidfuzz", *readers} & set(loaded)


def test_the_taggers_help_does_not_wait_for_llvm():
    program = "import sys, structlat.cli.tag; sys.exit('llvmlite' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
