"""Looking at errors: the options and output that `score` and `evaluate` share."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from structlat.cli.span_page import STYLE, MarkedText, as_html, span_section
from structlat.cli.summaries import tagging_lines
from structlat.cli.task_commands import HeldOut
from structlat.cli.terminal import emit_json, show, visible
from structlat.errors import StructlatError, warn
from structlat.io.atomic import write_atomically
from structlat.metrics import figures
from structlat.metrics.edits import Comparison, TokenPair, count_confusions, position_by_position
from structlat.metrics.uncertainty import difference_of, interval_of

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>structlat: errors</title>
<style>
body {{ font: 15px system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }}
td, th {{ padding: 0 1em 0 0; text-align: left }} h3 {{ font-size: 1em; margin: 1em 0 .2em }}
span {{ display: inline-grid; padding: .1em .3em; vertical-align: top; white-space: pre }}
.wrong {{ background: #fde8e8 }} del {{ color: #a00; text-decoration: none }}
ins {{ color: #05a; text-decoration: none }}{span_style}</style>
<h1>Errors</h1><pre>{summary}</pre>
<h2>Commonest errors</h2><table><tr><th>count<th>reference<th>hypothesis{confusions}</table>
{texts}
<h2>Wrong utterances</h2><p>Where they differ, the reference is above the hypothesis.{utterances}
</html>
"""


class Display(NamedTuple):
    """The values of `options.reporting`."""

    as_json: bool
    alignments: bool
    confusions: int | None
    interval: bool
    page: str | None

    @property
    def needs_utterances(self) -> bool:
        return bool(self.alignments or self.confusions or self.interval or self.page)


@dataclass
class Outcome:
    """The scores of one system, with its utterances if they were kept."""

    result: Mapping[str, object]  # for `--json`
    lines: list[str]  # for people
    ids: Sequence[str] = ()
    compared: Sequence[Comparison] = ()
    rival: Sequence[Comparison] = ()  # a second system's
    _: KW_ONLY
    texts: Iterable[MarkedText] = ()  # read once, and only for a page
    tested: Sequence[figures.Figure] = ()  # what is resampled, by default F1 or the error rate
    source: str = "the reference"  # for messages
    held_out: HeldOut | None = None  # the model and the data that were scored, for `--thresholds`


def tagging_outcome(
    result: Mapping[str, object], gold: Sequence[list[str]] = (), *systems: Sequence[list[str]]
) -> Outcome:
    ids = [f"sentence {number + 1}" for number in range(len(gold))]
    compared = (position_by_position(gold, found) for found in systems)
    figure = figures.chunk_f1(str(result["rule"])) if "f1" in result else figures.TOKEN_ERROR_RATE
    return Outcome(result, tagging_lines(result), ids, *compared, tested=[figure])


def _check_reference(outcome: Outcome, needs_chunks: bool) -> None:
    """Refuse a score that would be the same whatever a system did right."""
    result, cause = outcome.result, ""
    found = result.get("predicted_chunks")
    if result.get("reference_length") == 0:
        cause = "has no words. Are REF and HYP in that order, and is --format right?"
    elif result.get("reference_chunks") == 0 and "tokens" not in result:
        cause = (
            f"has no spans, against {found} predicted. Is it the annotated file? If these are "
            "transcripts, `structlat score --unit word` compares their words"
        )
    elif result.get("reference_chunks") == 0 and found and not needs_chunks:
        warn(f"{outcome.source} has no entities, so each that is found counts as an error")
    elif result.get("reference_chunks") == 0 and found:
        cause = (
            f"has no chunks by the {result['rule']} rule, against {found} predicted. Is it the "
            "annotated file, and are --columns and --scheme right?"
        )
    if cause:
        raise StructlatError(f"{outcome.source} {cause}")


def _shown(token: str | None) -> str:
    return "∅" if token is None else "␣" if token == " " else visible(token)


def _width(text: str) -> int:
    """Return the number of a terminal's columns that the text takes."""
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def _side_by_side(name: str, pairs: list[TokenPair]) -> Iterable[str]:
    rows = [["REF:"], ["HYP:"], ["    "]]
    for reference, hypothesis in pairs:
        mark = "I" if reference is None else "D" if hypothesis is None else "S"
        cells = [_shown(reference), _shown(hypothesis), "" if reference == hypothesis else mark]
        for row, cell in zip(rows, cells, strict=True):
            row.append(cell + " " * (max(map(_width, cells)) - _width(cell)))
    return ["", name, *(" ".join(row).rstrip() for row in rows)]


def _page(lines: list[str], outcome: Outcome, wrong: list[tuple[str, Comparison]]) -> str:
    def cell(pair: TokenPair) -> str:
        above, below = (as_html(_shown(token)) for token in pair)
        if pair[0] == pair[1]:
            return f"<span>{above}</span>"
        return f'<span class="wrong"><del>{above}</del><ins>{below}</ins></span>'

    return _PAGE.format(
        span_style=STYLE,
        texts=span_section(outcome.texts),
        summary=as_html("\n".join(lines)),
        confusions="".join(
            f"\n<tr><td>{count}<td>{as_html(_shown(a))}<td>{as_html(_shown(b))}"
            for a, b, count in count_confusions(outcome.compared, 30)
        ),
        utterances="".join(
            f"\n<h3>{as_html(name)}</h3><div dir=auto>{''.join(map(cell, item.pairs()))}</div>"
            for name, item in wrong
        ),
    )


def report(outcome: Outcome, display: Display, needs_chunks: bool = False) -> None:
    """Print the scores. With `needs_chunks`, tags with no chunk are refused as a reference."""
    as_json, alignments, confusions, interval, page = display
    result, lines, compared = dict(outcome.result), list(outcome.lines), outcome.compared
    _check_reference(outcome, needs_chunks)
    if not compared and display.needs_utterances:
        raise StructlatError(
            "there are no tokens to compare here: leave out the options for looking at errors"
        )
    usual = figures.SPAN_F1 if "f1" in result else figures.ERROR_RATE
    for name, ratio, prefix in outcome.tested or [usual]:
        if interval or page:
            low, high = edges = interval_of(compared, ratio)
            result |= {f"{prefix}interval": edges, f"{prefix}interval_of": name}
            lines.append(f"95% interval of {name}: {low:.2%} to {high:.2%}")
        if outcome.rival:
            test = difference_of(compared, outcome.rival, ratio)
            result[f"{prefix}against"] = {"figure": name, **test}
            low, high = (100 * edge for edge in test["interval"])
            lines.append(
                f"{name} less the other system's: {100 * test['difference']:+.2f} points "
                f"(95% interval {low:+.2f} to {high:+.2f}), p = {test['p_value']:.4f}"
            )
    wrong = [(name, item) for name, item in zip(outcome.ids, compared, strict=True) if item.edits]
    if page:
        write_atomically(page, _page(lines, outcome, wrong).encode())
    if confusions:
        commonest = result["confusions"] = count_confusions(compared, confusions)
        lines += ["", *(f"{n:6} {_shown(a)} -> {_shown(b)}" for a, b, n in commonest)]
    if alignments:
        result["alignments"] = {name: item.pairs() for name, item in wrong}
        lines += [line for name, item in wrong for line in _side_by_side(name, item.pairs())]
    if as_json:
        emit_json(result)
    else:
        show(lines)
