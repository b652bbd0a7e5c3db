"""Python's way into a kernel."""

import ast
import inspect
import pickle
import subprocess
import sys
import threading
import tomllib
from typing import NamedTuple

import numba
import numpy as np
import pytest

from structlat.kernels.jit import unsigned
from tests.conftest import ROOT
from tests.kernels.conftest import compiled


class Scaled(NamedTuple):
    values: np.ndarray
    scale: float


def weighted_sum(table):
    total = 0.0
    for i in range(table.shape[0]):
        for j in range(table.shape[1]):
            total += (3 * i + j + 1) * table[i, j] + table[-1 - i, -1 - j] + table[i][unsigned(j)]
    return total


def test_each_dtype_and_layout_gets_its_own_code():
    add_up, table = compiled(weighted_sum), np.arange(24.0).reshape(4, 6)
    frozen = table.copy()
    frozen.flags.writeable = False
    tables = [table, table.T, table[::-1, ::2], table.astype(np.int64), table.astype(np.float32)]
    tables += [table > 7, frozen, table[:0], table[:1], pickle.loads(pickle.dumps(table))]
    for given in tables + tables[::-1]:
        assert add_up(given) == weighted_sum(given)


def test_a_read_only_array_is_not_written():
    @compiled
    def clear(values):
        values[0] = 0

    clear(np.ones(1, np.uint8))
    with pytest.raises(numba.TypingError):
        clear(np.frombuffer(b"\1", np.uint8))


def test_numbers_keep_their_types():
    echo = compiled(lambda value: (value, value / 3))
    for value in (7, 7.5, True, -(1 << 62), np.int32(-7), np.float32(0.1), np.float64(0.1)):
        same, third = echo(value)
        assert same == value and type(same) is type(np.asarray(value).item())
        assert third == pytest.approx(value / 3)


def test_named_tuples_are_checked_field_by_field():
    first = compiled(lambda pair: pair.values[0] * pair.scale)
    pairs = [Scaled(np.array([3.0]), 2), Scaled(np.array([3]), 2), Scaled(np.array([3]), 0.5)]
    assert [first(pair) for pair in pairs] == [6.0, 6, 1.5]
    with pytest.raises(TypeError):
        first(pairs[0], 1)


def test_a_kernel_runs_without_the_gil():
    @compiled
    def count_until_stopped(cells, stop):
        for _ in range(1 << 33):  # with the GIL held, it would run to the end
            cells[0] += 1
            if stop[0]:
                return True
        return False

    cells, answers = np.zeros(2, np.int64), []
    shared = cells[:1], cells[1:]
    thread = threading.Thread(target=lambda: answers.append(count_until_stopped(*shared)))
    thread.start()
    while not cells[0]:
        thread.join(0.01)
    cells[1] = 1
    thread.join()
    assert answers == [True]


def test_a_failed_check_is_raised():
    @compiled
    def insist(holds):
        if not holds:
            raise ValueError("it does not hold")

    insist(True)
    with pytest.raises(ValueError, match="does not hold"):
        insist(False)


def test_only_public_parts_of_numba_are_used():
    public = {"numba", "numba.extending", "numba.types", "numba.config"}
    for path in (ROOT / "structlat/kernels").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            names = []
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Attribute):
                names = [ast.unparse(node)]
                is_private = node.attr.startswith("_") and not node.attr.endswith("__")
                assert not is_private or ast.unparse(node.value) == "self", (path, names)
            for name in names:
                if name.startswith(("numba", "llvmlite")):
                    assert "._" not in name.replace(".__", ""), (path, name)
                package = ".".join(name.split(".")[:2])
                if package.startswith("numba.") and package not in public:
                    member = getattr(numba, package.removeprefix("numba."), numba)
                    assert not inspect.ismodule(member), (path, name)


def test_numba_has_no_upper_pin():
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert "numba>=0.62" in needs


def test_importing_the_package_does_not_import_numba():
    modules = [path.stem for path in (ROOT / "structlat/kernels").glob("[a-z]*.py")]
    names = [f"structlat.kernels.{m}" for m in modules if m not in ("compiling", "intrinsics_llvm")]
    program = (
        f"import sys, structlat.decode, {', '.join(names)}; sys.exit('llvmlite' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
