"""Signs that a column file, though it can be read, cannot mean what it would be taken to mean."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from structlat.chunk_tags import are_chunk_tags, is_in_chunk, usual_spelling
from structlat.errors import option
from structlat.io.tags.sentences import Sentences
from structlat.io.text import first_text

ENOUGH_TOKENS = 50  # for a pattern in them to be no accident
_FEW_SENTENCES = 10
_LONGEST_SENTENCE = 250  # tokens, of a file that has only one
_STOPS = {".", "!", "?", "。", "।", "؟"}


def are_typed_chunk_tags(cells: Iterable[Hashable]) -> bool:
    """Return whether these are chunk tags with types. A word can be `B`, but hardly `B-PER`."""
    tags = set(cells) - {"_", "-"}
    return are_chunk_tags(tags) and any(len(str(tag)) > 2 for tag in tags)


def mark_entities(labels: Iterable[str]) -> bool:
    """Return whether these are typed chunk tags with an O, which phones such as AH_B lack."""
    tags = set(map(usual_spelling, labels))
    return "O" in tags and are_typed_chunk_tags(tags)


def ends_in_chunk_tags(path: str, encoding: str | None) -> bool:
    """Tell whether the file's first rows each have a token and, last, a chunk tag."""
    lines = first_text(path, encoding).splitlines()[:1000]
    rows = [re.split(r"[\s,;]+", line.strip()) for line in lines[:-1] or lines]
    return mark_entities(row[-1] for row in rows if len(row) > 1 and row[0][:1] != "#")


def why_sentences_run_on(sentences: Sentences) -> str | None:
    """Return the fault of a corpus whose few sentences are each plainly many."""
    count, tokens = len(sentences), len(sentences.tokens)
    if not 0 < count <= _FEW_SENTENCES or tokens < ENOUGH_TOKENS * count:
        return None
    words = [t[0] if isinstance(t, tuple) and t else t for t in sentences.tokens]
    if not all(isinstance(word, str) for word in words):
        return None
    stops = sum(word in _STOPS and after not in _STOPS for word, after in pairwise(words))
    # A few sequences may well be whole paragraphs.
    if stops < (50 * count if count > 1 else 4):
        return None
    return _few_sentences(sentences)


def _few_sentences(sentences: Sentences) -> str:
    count = "one sentence" if len(sentences) == 1 else f"{len(sentences)} sentences"
    return f"the {len(sentences.tokens):,} tokens are {count}"


def _ask_about_labels() -> str:
    choices = f"{option('columns')} or {option('field')}"
    return f"Are these the right labels? In a file, {choices} chooses them"


def why_nothing_to_learn(labels: Collection[Hashable], tokens: int) -> str | None:
    """Return the fault of a corpus that has only these labels, apart from unknown ones."""
    if len(labels) != 1 or tokens < ENOUGH_TOKENS or is_in_chunk(label := next(iter(labels))):
        return None
    return f"every label is {label!r}. {_ask_about_labels()}"


def why_nothing_to_score(labels: Collection[Hashable], found: Collection[Hashable]) -> str | None:
    """Return the fault of a reference with these labels, for a tagger that gives those `found`."""
    if are_typed_chunk_tags(found) and not any(map(is_in_chunk, labels)):
        examples = ", ".join(sorted(map(str, labels))[:5])
        return (
            f"the reference has no entities: its labels are {examples:.60}. {_ask_about_labels()}"
        )
    return None


@dataclass
class CorpusTally:
    """What the checks need to know of a file, gathered as its blocks go by."""

    labels: Counter[str] = field(default_factory=Counter)
    sentences: int = 0
    _first_blocks: list[Sentences] = field(default_factory=list)

    def add(self, sentences: Sentences, labels: Iterable[str]) -> None:
        self.labels.update(labels)
        self.sentences += len(sentences)
        if self.sentences <= _FEW_SENTENCES:
            self._first_blocks.append(sentences)

    def why_not_tokens(self, rows: Sequence[Sequence[str]]) -> str | None:
        """Return the fault of a table with a text in each row, such as an export as CSV."""
        if self.sentences not in (1, self.labels.total()):  # then the tokens may be sentences
            return None
        for index, cells in enumerate(zip(*rows, strict=True)):
            if len(cells) > 2 and sum(len(cell.split()) > 3 for cell in cells) > len(cells) / 2:
                return (
                    f"column {index + 1} holds whole texts, but a column file has one token in "
                    "each row. From an annotation tool, export JSON; a lexicon is for G2P"
                )
        return None

    def why_not_sentences(self) -> str | None:
        tokens = self.labels.total()
        if self.sentences <= _FEW_SENTENCES:
            whole = Sentences.of(sentence for block in self._first_blocks for sentence in block)
            is_too_long = self.sentences == 1 and tokens > _LONGEST_SENTENCE
            fault = _few_sentences(whole) if is_too_long else why_sentences_run_on(whole)
            if fault:
                return (
                    f"{fault}. Put a blank row after each sentence, or give the rows a column "
                    "with their sentence's number"
                )
        goes_on = any(label.startswith("I-") for label in self.labels)
        if self.sentences == tokens >= ENOUGH_TOKENS and goes_on:
            return "a blank row follows every token, so each is a sentence. Remove those rows"
        return None

    def why_not_labels(self, rows: Sequence[Sequence[str]], used: Sequence[int]) -> str | None:
        """Return why the last `used` column is not the label, to judge by the first rows."""
        word, label = used[0], used[-1]
        chunked = [n for n in used[:-1] if are_typed_chunk_tags([row[n] for row in rows])]
        inside = sum(count for tag, count in self.labels.items() if is_in_chunk(tag))
        outside = self.labels["O"]
        # Bare types, such as PER beside O, are entities too.
        has_entities = len(self.labels) > 1 and 2 * (inside + outside) >= self.labels.total()
        if chunked and not (has_entities or are_chunk_tags(self.labels)):
            chosen = [(label if chunked[-1] == word else word) + 1, chunked[-1] + 1]
            fault = f"column {chunked[-1] + 1} holds chunk tags, and the last column does not"
        elif len(rows) >= ENOUGH_TOKENS and _variety(rows, label) > max(
            len(rows) / 4, 2 * _variety(rows, word)
        ):
            fault, chosen = "the last column looks like words", [label + 1, word + 1]
        else:
            return None
        return f"{fault}. {choose_columns(chosen)}"


def choose_columns(example: list[int]) -> str:
    columns = option("columns", example)
    return f"To choose the word's column and the label's, pass for example {columns}"


def _variety(rows: Sequence[Sequence[str]], column: int) -> int:
    return len({row[column] for row in rows})
