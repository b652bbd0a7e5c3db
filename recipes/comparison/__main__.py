"""Compare the surrogates on the tasks that are named, or on all. Runs are kept under out/."""

import argparse
from pathlib import Path

from recipes.comparison.report import publish_comparison
from recipes.comparison.tasks import TASKS
from recipes.comparison.tuning import compare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    names = parser.parse_args().tasks or list(TASKS)
    if unknown := set(names) - TASKS.keys():
        parser.error(f"no task {min(unknown)!r}: choose from {', '.join(TASKS)}")
    publish_comparison([(TASKS[n], compare(TASKS[n], Path("out", "comparison", n))) for n in names])


if __name__ == "__main__":
    main()
