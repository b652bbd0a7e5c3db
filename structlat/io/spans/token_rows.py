"""Records of tokens and their tags, as Hugging Face's data sets have them."""

from collections.abc import Sequence

from structlat.arguments import IGNORE_INDEX
from structlat.chunk_tags import chunks_of, is_in_chunk, role_and_type, usual_spelling
from structlat.errors import StructlatError, option
from structlat.io.spans.documents import Document, TaggedWords, iob2_tags, spans_of_tags
from structlat.io.spans.span_marks import are_strings, name_of_number, whole_number

_UNKNOWN = str(IGNORE_INDEX)
_WORD_STARTS = "▁", "Ġ"  # as SentencePiece and byte-level BPE mark them


def token_document(
    words: list[str], given: Sequence[object], tag_names: Sequence[str] | None, name: str
) -> Document:
    tags = _chunk_tags(_named_tags(given, tag_names))
    whole = _fill_in_pieces(words, tags) if _UNKNOWN in tags else tags
    return Document(" ".join(words), spans_of_tags(words, whole), name, TaggedWords(words, tags))


def _named_tags(given: Sequence[object], names: Sequence[str] | None) -> list[str]:
    # A lone "0" among other names is no number, but a row of nothing else is.
    if are_strings(given) and not all(tag.lstrip("-").isdecimal() for tag in given):
        return list(given)

    def named(tag: object) -> str:
        if type(tag) is int and names and 0 <= tag < len(names):
            return names[tag]
        number = IGNORE_INDEX if tag is None else whole_number(tag)
        if number is None and not isinstance(tag, str):
            raise StructlatError(f"a tag must be a name or a whole number, not {tag!r:.40}")
        if number is None or number == IGNORE_INDEX:
            return _UNKNOWN if number == IGNORE_INDEX else str(tag)
        if names is None:
            example = option("tag_names", ["O", "B-PER", "I-PER"])
            raise StructlatError(f"the tags are numbers: name them in order, as in {example}")
        return name_of_number(number, names)

    return list(map(named, given))


def _chunk_tags(tags: list[str]) -> list[str]:
    """Return chunk tags. Where the tags are bare types, each run of a type is one entity."""
    types = set(tags) - {"O", _UNKNOWN}
    if not types or any(map(is_in_chunk, types)):
        return tags
    if all(is_in_chunk(usual_spelling(tag)) for tag in types):  # such as PER-B
        return list(map(usual_spelling, tags))
    chunked, before = [], "O"
    for tag in tags:
        is_type = tag not in ("O", _UNKNOWN)
        chunked.append(f"{'I' if tag == before else 'B'}-{tag}" if is_type else tag)
        before = before if tag == _UNKNOWN else tag
    return chunked


def _fill_in_pieces(words: list[str], tags: list[str]) -> list[str]:
    """Return IOB2 tags in which an entity keeps its tokens that are marked -100.

    Those are the tokens inside it, and the later pieces of its last word. They are also filled in
    in `tags`, wherever the scheme leaves no doubt.
    """
    marks_starts = any(word.startswith(_WORD_STARTS) for word in words)

    def is_later_piece(word: str) -> bool:
        if marks_starts:
            return not word.startswith((*_WORD_STARTS, "<", "["))  # nor is it </s> or [SEP]
        return word.startswith("##")

    known = [place for place, tag in enumerate(tags) if tag != _UNKNOWN]
    whole = ["O"] * len(tags)
    for kind, first, last in chunks_of([tags[place] for place in known]):
        start, end = known[first], known[last - 1] + 1
        while end < len(tags) and tags[end] == _UNKNOWN and is_later_piece(words[end]):
            end += 1
        whole[start:end] = iob2_tags(kind, end - start)
        for place in range(start + 1, end):
            if tags[place] == _UNKNOWN and role_and_type(tags[place - 1])[0] in "BI":
                tags[place] = whole[place]
    return whole
