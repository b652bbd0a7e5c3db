"""The examples in the docs and the docstrings run."""

import doctest
import inspect
import os
import pkgutil
import re
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.released import surface

PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}
# Each is a new file, the lines to add to the registry, some commands, and what those print.
EXTENSIONS = re.findall(
    r"```python\n# (\S+)\n(.*?)```.*?```diff\n(.*?)```.*?```sh\n(.*?)```.*?```text\n(.*?)```",
    (ROOT / "docs" / "internals.md").read_text("utf-8"),
    re.S,
)
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("structlat/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES)
def test_each_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for block in PAGES[page]:
        exec(compile(block, page, "exec"), names)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(pkgutil.resolve_name(f"{module}:"))
    assert attempted and not failed


def test_every_public_function_and_class_has_a_docstring():
    for name, parameters in surface.public_names().items():
        if parameters is not None:
            assert inspect.getdoc(pkgutil.resolve_name(name)), name


def test_the_docs_extend_each_registry():
    assert [line.split()[0] for _, _, line, *_ in EXTENSIONS] == ["LOSSES", "SURROGATES", "TASKS"]


@pytest.mark.parametrize("example", EXTENSIONS, ids=lambda example: example[0])
def test_an_extension_is_one_new_file_and_one_line(example, tmp_path):
    path, source, change, commands, printed = example
    shutil.copytree(ROOT / "structlat", tmp_path / "structlat")  # with its compiled kernels
    with open(tmp_path / path, "x") as file:
        file.write(source)
    table, added = (line[1:] + "\n" for line in change.splitlines())
    registry = tmp_path / "structlat" / "registry.py"
    registry.write_text(registry.read_text().replace(f"\n{table}", f"\n{table}{added}"))
    script = f'structlat() {{ "{sys.executable}" -m structlat "$@"; }}\n{commands}'
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == printed.split()
