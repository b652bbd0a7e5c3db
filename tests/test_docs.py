"""The manual is true: its examples print what it shows, and what it names exists."""

import contextlib
import dataclasses
import doctest
import importlib
import inspect
import pkgutil
import re
import shutil

import click
import pytest

import structlat
from structlat.cli.main import cli
from tests import examples
from tests.conftest import ROOT

CHANGELOG = ROOT / "CHANGELOG.md"  # it names what was removed, so only its links are checked
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PUBLIC_MODULES = ["decode", "losses", "metrics", "bounds", "torch", "nltk", "spacy"]
FLAG = re.compile(r"(?<![\w/#-])--[a-z][a-z0-9-]*")
FLAGS_OF_OTHER_PROGRAMS = {
    "--help",
    "--host",
    "--no-deps",
    "--nthreads",
    "--nworkers",
    "--only-binary",
}
# Each is a new file, the lines to add to the registry, some commands, and what those print.
EXTENSIONS = re.findall(
    r"```python\n# (\S+)\n(.*?)```.*?```diff\n(.*?)```.*?```sh\n(.*?)```.*?```text\n(.*?)```",
    (ROOT / "docs" / "internals.md").read_text("utf-8"),
    re.S,
)
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("structlat/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]


def name_page(page):
    return page.relative_to(ROOT).as_posix()


def read_prose(page):
    return examples.FENCE.sub("", page.read_text("utf-8"))


def list_flags(command=cli, path="structlat"):
    """Return the flags of each command line, such as `structlat train tag`."""
    options = [option for option in command.params if isinstance(option, click.Option)]
    flags = {path: {flag for option in options for flag in [*option.opts, *option.secondary_opts]}}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            flags |= list_flags(command.get_command(context, name), f"{path} {name}")
    return flags


def list_public_names():
    modules = [structlat, *(importlib.import_module(f"structlat.{m}") for m in PUBLIC_MODULES)]
    return [f"{module.__name__}.{name}" for module in modules for name in module.__all__]


def name_exists(name):
    with contextlib.suppress(ImportError, AttributeError):
        pkgutil.resolve_name(name)
        return True
    owner, _, field = name.rpartition(".")  # a field with no default is no attribute of its class
    with contextlib.suppress(ImportError, AttributeError, TypeError):
        return field in {known.name for known in dataclasses.fields(pkgutil.resolve_name(owner))}
    return False


def list_anchors(page):
    """Return the anchors of the page's headings, as GitHub and the built site spell them."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_page)
def test_the_examples_print_what_the_page_shows(page, request):
    sessions = [block for _, language, block in examples.find_blocks(page) if language == "console"]
    if any("$STRUCTLAT_DATA" in session for session in sessions):
        request.getfixturevalue("corpora")
    if failures := examples.check_page(page):
        pytest.fail("\n".join(failures), pytrace=False)


@pytest.mark.parametrize(
    "block",
    [
        "console\n$ echo 1\n2",
        "console\n$ echo 1",
        "console\n$ false",
        "console\n$ true  # exits with 1",
        "console\necho 1",
        "pycon\n>>> 1\n2",
    ],
)
def test_a_wrong_example_is_noticed(block, tmp_path):
    (tmp_path / "page.md").write_text(f"```{block}\n```\n")
    assert len(examples.check_page(tmp_path / "page.md")) == 1


@pytest.mark.parametrize("page", PAGES, ids=name_page)
def test_every_flag_exists(page):
    text, flags = page.read_text("utf-8"), list_flags()
    programs = [*ROOT.glob("recipes/**/*.py"), *ROOT.glob("builders/**/*.py")]
    recipes = "".join(path.read_text("utf-8") for path in programs)
    of_recipes = re.findall(r'"(--[a-z0-9-]+)"', recipes) if "recipes" in text else []
    assert not set(FLAG.findall(text)) - FLAGS_OF_OTHER_PROGRAMS.union(of_recipes, *flags.values())
    for line in re.findall(r"\bstructlat [a-z][^\n`|#;&]*", text.replace("\\\n", "")):
        words = line.split()
        if known := flags.get(" ".join(words[:3])) or flags.get(" ".join(words[:2])):
            assert set(FLAG.findall(line)) <= known | {"--help"}, line


@pytest.mark.parametrize("page", PAGES, ids=name_page)
def test_every_name_exists(page):
    text = page.read_text("utf-8")
    names = re.findall(r"(?<![\w/.-])structlat(?:\.\w+)+", text)
    in_modules = re.findall(r"`((?:bounds|decode|losses|metrics)\.(?!py\b)\w+)", text)
    names += [f"structlat.{name}" for name in in_modules]
    assert {name for name in names if not name_exists(name)} <= {"structlat.Name"}  # a placeholder


@pytest.mark.parametrize("page", [*PAGES, CHANGELOG], ids=name_page)
def test_every_link_resolves(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", read_prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        is_heading = anchor and not anchor.startswith("structlat.")  # those are names, not headings
        if not target.exists() or is_heading and anchor not in list_anchors(target):
            broken.append(link)
    assert not broken


@pytest.mark.parametrize("module", MODULES_WITH_EXAMPLES)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(pkgutil.resolve_name(f"{module}:"))
    assert attempted and not failed


def test_every_public_function_class_and_method_has_a_docstring():
    for name in list_public_names():
        value = pkgutil.resolve_name(name)
        assert not callable(value) or inspect.getdoc(value), name
        bases = value.__mro__ if inspect.isclass(value) else []
        ours = [base for base in bases if base.__module__.startswith("structlat")]
        for member in {member for base in ours for member in vars(base) if member[0] != "_"}:
            method = getattr(value, member, None)
            assert not callable(method) or inspect.getdoc(method), f"{name}.{member}"


def test_the_api_reference_has_every_public_name():
    pages = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/*.md"))
    listed = re.findall(r"^::: structlat\.(\w+)$", pages, re.M)  # a module brings its `__all__`
    assert sorted(listed) == sorted({*structlat.__all__, *PUBLIC_MODULES})


def test_the_docs_extend_each_registry():
    assert [line.split()[0] for _, _, line, *_ in EXTENSIONS] == ["LOSSES", "SURROGATES", "TASKS"]


@pytest.mark.parametrize("example", EXTENSIONS, ids=lambda example: example[0])
def test_an_extension_is_one_new_file_and_one_line(example, tmp_path, monkeypatch):
    path, source, change, commands, printed = example
    shutil.copytree(ROOT / "structlat", tmp_path / "structlat")  # with its compiled kernels
    with open(tmp_path / path, "x") as file:
        file.write(source)
    table, added = (line[1:] + "\n" for line in change.splitlines())
    registry = tmp_path / "structlat" / "registry.py"
    registry.write_text(registry.read_text().replace(f"\n{table}", f"\n{table}{added}"))
    monkeypatch.chdir(tmp_path)
    done = examples.run_shell(commands, package_root=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == printed.split()
