"""The text that a page of HTML shows, and where each of its text nodes lies in that text."""

import re
from collections import Counter
from html.parser import HTMLParser

_BLOCKS = {
    *("address", "article", "blockquote", "br", "caption", "dd", "div", "dt", "footer", "header"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "hr", "li", "p", "pre", "section", "td", "th", "tr"),
}
_EMPTY = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "wbr"}
_UNSEEN = {"script", "style", "title"}
# A browser supplies these elements where the source lacks them, so paths are compared without.
_IMPLIED = "html", "body", "tbody"
_IMPLIED_STEP = re.compile(rf"/(?:{'|'.join(_IMPLIED)})\[\d+\]")


class Page(HTMLParser):
    """A page's `text`, with a blank line between blocks."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self._parts: list[str] = []
        self._length, self._needs_break = 0, False
        # Nodes are numbered, with 0 as the root, and a step is a name and a count, as in p[2].
        self._open = [("", 0)]
        self._counts = Counter[tuple[int, str]]()
        self._children: dict[tuple[int, str], int] = {}
        self._extents: dict[int, range] = {}
        self._text_node: int | None = None
        self.feed(source)
        self.close()
        self.text = "".join(self._parts)

    def extent_of(self, xpath: str) -> range | None:
        """Return the characters of a text node such as `/div[1]/p[2]/text()[1]`."""
        node = 0
        for step in filter(None, _IMPLIED_STEP.sub("", xpath).split("/")):
            node = self._children.get((node, step), -1)
        return self._extents.get(node)

    def _add_node(self, name: str) -> int:
        parent = self._open[-1][1]
        self._counts[parent, name] += 1
        step = f"{name}[{self._counts[parent, name]}]"
        return self._children.setdefault((parent, step), len(self._children) + 1)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._text_node, self._needs_break = None, self._needs_break or tag in _BLOCKS
        if tag in ("p", "li", "td", "tr"):  # these need no end tag
            self._open = self._open[:-1] if self._open[-1][0] == tag else self._open
        if tag not in (*_EMPTY, *_IMPLIED):
            self._open.append((tag, self._add_node(tag)))

    def handle_endtag(self, tag: str) -> None:
        self._text_node, self._needs_break = None, self._needs_break or tag in _BLOCKS
        for depth in range(len(self._open) - 1, max(len(self._open) - 100, 0), -1):
            if self._open[depth][0] == tag:
                del self._open[depth:]
                return

    def handle_data(self, data: str) -> None:
        if self._open[-1][0] in _UNSEEN:
            return
        if self._needs_break and self._length and data.strip():
            self._parts.append("\n\n")
            self._length += 2
        self._needs_break = self._needs_break and not data.strip()
        self._text_node = self._text_node or self._add_node("text()")
        start = self._extents.get(self._text_node, range(self._length, 0)).start
        self._parts.append(data)
        self._length += len(data)
        self._extents[self._text_node] = range(start, self._length)
