"""Looking at errors: the options and output that `score` and `evaluate` share."""

import html
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import click

from structlat.cli import options
from structlat.cli.options import emit, emit_json
from structlat.cli.summaries import tagging_lines
from structlat.errors import StructlatError
from structlat.io.atomic import write_atomically
from structlat.metrics.edits import Compared, Pair, count_confusions, position_by_position
from structlat.metrics.uncertainty import difference_of, interval_of

report_options = options.combined(
    options.as_json,
    click.option(
        "--alignments", is_flag=True, help="Show each wrong utterance beside its reference."
    ),
    click.option(
        "--confusions", type=options.positive, metavar="N", help="Show the N commonest errors."
    ),
    click.option(
        "--interval", is_flag=True, help="Add a 95% bootstrap interval for the error rate."
    ),
    options.output_file("--html", "page", help="Write all of that as one self-contained page."),
)

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>structlat: errors</title>
<style>
body {{ font: 15px system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }}
td, th {{ padding: 0 1em 0 0; text-align: left }} h3 {{ font-size: 1em; margin: 1em 0 .2em }}
span {{ display: inline-grid; padding: .1em .3em; vertical-align: top; white-space: pre }}
.wrong {{ background: #fde8e8 }} del {{ color: #a00; text-decoration: none }}
ins {{ color: #05a; text-decoration: none }}
</style>
<h1>Errors</h1><pre>{summary}</pre>
<h2>Commonest errors</h2><table><tr><th>count<th>reference<th>hypothesis{confusions}</table>
<h2>Wrong utterances</h2><p>Where they differ, the reference is above the hypothesis.{utterances}
</html>
"""


class Outcome(NamedTuple):
    result: dict[str, Any]
    lines: list[str]
    ids: Sequence[str] = ()
    compared: Sequence[Compared] = ()
    rival: Sequence[Compared] = ()  # a second system's


def tagging_outcome(
    result: dict[str, Any], gold: Sequence[Any] = (), *systems: Sequence[Any]
) -> Outcome:
    ids = [f"sentence {number + 1}" for number in range(len(gold))]
    compared = (position_by_position(gold, found) for found in systems)
    return Outcome(result, tagging_lines(result), ids, *compared)


def _shown(token: str | None) -> str:
    return "∅" if token is None else "␣" if token == " " else token


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def _side_by_side(name: str, pairs: list[Pair]) -> Iterable[str]:
    rows = [["REF:"], ["HYP:"], ["    "]]
    for pair in pairs:
        mark = (
            ""
            if pair[0] == pair[1]
            else "I"
            if pair[0] is None
            else "D"
            if pair[1] is None
            else "S"
        )
        cells = [*map(_shown, pair), mark]
        for row, cell in zip(rows, cells, strict=True):
            row.append(cell + " " * (max(map(_width, cells)) - _width(cell)))
    return ["", name, *(" ".join(row).rstrip() for row in rows)]


def _page(lines: list[str], outcome: Outcome, wrong: list[tuple[str, Compared]]) -> str:
    def cell(pair: Pair) -> str:
        above, below = (html.escape(_shown(token)) for token in pair)
        return (
            f"<span>{above}</span>"
            if pair[0] == pair[1]
            else f'<span class="wrong"><del>{above}</del><ins>{below}</ins></span>'
        )

    return _PAGE.format(
        summary=html.escape("\n".join(lines)),
        confusions="".join(
            f"\n<tr><td>{count}<td>{html.escape(_shown(a))}<td>{html.escape(_shown(b))}"
            for a, b, count in count_confusions(outcome.compared, 30)
        ),
        utterances="".join(
            f"\n<h3>{html.escape(name)}</h3><div dir=auto>{''.join(map(cell, item.pairs()))}</div>"
            for name, item in wrong
        ),
    )


def report(
    outcome: Outcome,
    as_json: bool,
    alignments: bool,
    confusions: int | None,
    interval: bool,
    page: str | None,
) -> None:
    result, lines, compared = dict(outcome.result), list(outcome.lines), outcome.compared
    if not compared and (alignments or confusions or interval or page):
        raise StructlatError(
            "there are no tokens to compare here: leave out the options for looking at errors"
        )
    if interval or page:
        low, high = result["interval"] = interval_of(compared)
        lines.append(f"95% interval of the error rate: {low:.2%} to {high:.2%}")
    if outcome.rival:
        test = result["against"] = difference_of(compared, outcome.rival)
        low, high = (100 * edge for edge in test["interval"])
        lines.append(
            f"error rate less the other system's: {100 * test['difference']:+.2f} points "
            f"(95% interval {low:+.2f} to {high:+.2f}), p = {test['p_value']:.4f}"
        )
    wrong = [(name, item) for name, item in zip(outcome.ids, compared, strict=True) if item.edits]
    if page:
        write_atomically(page, _page(lines, outcome, wrong).encode("utf-8", "replace"))
    if confusions:
        result["confusions"] = count_confusions(compared, confusions)
        lines += ["", *(f"{n:6} {_shown(a)} -> {_shown(b)}" for a, b, n in result["confusions"])]
    if alignments:
        result["alignments"] = {name: item.pairs() for name, item in wrong}
        lines += [line for name, item in wrong for line in _side_by_side(name, item.pairs())]
    emit_json(result) if as_json else emit(lines)
