"""Run the worked examples on a page of the manual, and compare their output with the page's.

A page's blocks run from top to bottom, in a copy of docs/examples, and share their files and
Python names. The language after the opening fence says what is done with a block:

- `console`: each `$ command` runs in a shell of its own, and the lines below it are its standard
  output. It must exit with 0, or end with a comment such as `# exits with 1`.
- `pycon`: a session that doctest checks.
- `python`: code that must run, and whose output is not checked.
- Any other block, such as `sh`, is not run.

In the output that a page shows, `...` matches any text, and all white space is alike.
`python -m tests.examples PAGE` prints the real output wherever it differs.
"""

import contextlib
import doctest
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent
FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.S | re.M)
# A command goes on after a backslash, and to the end of a here-document.
COMMAND = re.compile(r"^\$ ([^\n]*<<'?EOF'?[^\n]*\n.*?^EOF$|(?:[^\n]*\\\n)*[^\n]*)\n", re.S | re.M)
COMPILING_NOTE = re.compile(r"^Compiling .*\n", re.M)  # printed only by a machine's first run
MATCHING = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def find_blocks(page):
    """Yield the line number, language and text of each fenced block."""
    text = page.read_text("utf-8")
    for block in FENCE.finditer(text):
        yield text.count("\n", 0, block.start()) + 1, block[2], textwrap.dedent(block[3])


def run_shell(script, package_root=ROOT):
    """Run a script in which `structlat` and `python` are those that are being tested."""
    commands = (
        f'python() {{ "{sys.executable}" "$@"; }}; structlat() {{ python -m structlat "$@"; }}'
    )
    return subprocess.run(
        ["bash", "-e", "-c", f"{commands}\n{script}"],
        env=os.environ | {"PYTHONPATH": str(package_root), "PYTHONUNBUFFERED": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )


def check_console(block, place):
    before, *parts = COMMAND.split(block)
    if before.strip():
        yield f"{place}: a console block must start with '$ '"
    for command, shown in zip(parts[::2], parts[1::2], strict=True):
        done = run_shell(command)
        printed = COMPILING_NOTE.sub("", done.stdout)
        status = re.search(r"# exits with (\d+)$", command)
        if done.returncode != (int(status[1]) if status else 0) or "Traceback" in done.stderr:
            yield f"{place}: $ {command}\nexited with {done.returncode}:\n{printed}{done.stderr}"
        elif not doctest.OutputChecker().check_output(shown, printed, MATCHING):
            yield f"{place}: $ {command}\nThe page shows:\n{shown}The command printed:\n{printed}"


def check_session(block, names, page, line):
    session = doctest.DocTestParser().get_doctest(block, {}, page.name, str(page), line)
    session.globs = names
    failures = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=MATCHING)
    runner.run(session, out=failures.append, clear_globs=False)
    return failures


def check_page(page):
    """Run the page's examples, and return a description of each one that went wrong."""
    failures, names = [], {"__name__": __name__}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "docs" / "examples", folder, dirs_exist_ok=True)
        for line, language, block in find_blocks(page):
            if language == "console":
                failures += check_console(block, f"{page.name}:{line}")
            elif language == "pycon":
                failures += check_session(block, names, page, line)
            elif language == "python":
                exec(compile("\n" * line + block, page, "exec"), names)
    return failures


if __name__ == "__main__":
    found = [failure for name in sys.argv[1:] for failure in check_page(Path(name).resolve())]
    print(*found, sep="\n")
    sys.exit(bool(found))
