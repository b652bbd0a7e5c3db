"""Errors as HTML, with the spans marked in their text."""

import html
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from structlat.cli.terminal import visible
from structlat.io.spans.documents import Span

STYLE = """
.text { white-space: pre-wrap; line-height: 1.8; overflow-wrap: anywhere }
mark { background: none; color: inherit } mark.right { background: #ddf2dd }
mark.missed { border-bottom: 2px solid #b00 } mark.spurious { background: #dce9fb }
small { font-size: .7em; font-weight: 600; margin: 0 .3em; unicode-bidi: isolate }
small.right { color: #264 } small.missed { color: #b00 } small.spurious { color: #05a }
"""
_KEY = (
    '<h2>Spans in their text</h2><p>Each is <mark class="right">right</mark>, '
    '<mark class="missed">missed</mark> or <mark class="spurious">spurious</mark>. '
    "A prediction has its confidence beside it."
)
_CONTEXT = 150  # characters on each side of a span


class MarkedText(NamedTuple):
    name: str
    text: str
    reference: list[Span]
    prediction: list[Span]


def span_section(texts: Iterable[MarkedText]) -> str:
    """Return the HTML of the texts that have an error, with a key to its colours."""
    marked = "".join(map(_marked, texts))
    return marked and _KEY + marked


def as_html(text: str) -> str:
    """Return a user's text as HTML that shows it, with its control characters spelled out."""
    return html.escape(visible(text.replace("\r\n", "\n")))


def _marked(item: MarkedText) -> str:
    expected, found = (
        {(span.start, span.end, span.label): span for span in spans}
        for spans in (item.reference, item.prediction)
    )
    if expected.keys() == found.keys():
        return ""
    opening: dict[int, list[str]] = defaultdict(list)
    closing: dict[int, list[tuple[str, Span]]] = defaultdict(list)
    for key, span in (expected | found).items():
        kind = "missed" if key not in found else "right" if key in expected else "spurious"
        opening[span.start].append(kind)
        closing[span.end].append((kind, span))
    # Spans may cross, so the text is cut at every edge, and each part has all that cover it.
    parts, covering = [], list[str]()
    for start, end in pairwise(sorted({0, *opening, *closing, len(item.text)})):
        covering, text = covering + opening[start], item.text[start:end]
        if covering:
            parts.append(f'<mark class="{" ".join(sorted(set(covering)))}">{as_html(text)}</mark>')
        else:
            is_long = len(text) > 3 * _CONTEXT
            parts.append(as_html(f"{text[:_CONTEXT]} […] {text[-_CONTEXT:]}" if is_long else text))
        for kind, span in closing[end]:
            covering.remove(kind)
            words = [*[kind] * (kind != "right"), span.label]
            words += [] if span.confidence is None else [f"{span.confidence:.2f}"]
            parts.append(f'<small class="{kind}">{as_html(" ".join(words))}</small>')
    return f'\n<h3>{as_html(item.name)}</h3><div class="text" dir=auto>{"".join(parts)}</div>'
