"""What the text of a CTC model's labels means: the blank, the edges of words, and bytes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_SPECIAL = re.compile(r"<.+>|\[.+\]")  # such as <pad> and [UNK]
_BLANK = re.compile(r"|[<\[](ctc.?)?(blank|blk)[>\]]|__?blank__?", re.IGNORECASE)
_PAD = re.compile(r"[<\[]pad[>\]]", re.IGNORECASE)
# These are taken for the blank only as label 0, since elsewhere they may be text.
_MAYBE_BLANK = re.compile(r"[-_*~#%^@=∅εϵ]|blank|blk|eps|pad", re.IGNORECASE)
_UNKNOWN = re.compile(r"[<\[]unk[>\]]", re.IGNORECASE)
_SPACE = re.compile(r" |[<\[]space[>\]]", re.IGNORECASE)
_SENTENCE_EDGE = re.compile(r"</?s>|<\|endoftext\|>|(?i:[<\[]([bse]os|sos/eos|cls|sep)[>\]])")
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")  # as SentencePiece spells a character that it lacks

# Byte-level BPE writes each unprintable byte as a letter from U+0100 on, and so a space as Ġ.
_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_BYTE_OF = {chr(byte): bytes([byte]) for byte in _PRINTABLE} | {
    chr(0x100 + place): bytes([byte])
    for place, byte in enumerate(sorted(set(range(0x100)) - _PRINTABLE))
}


class LabelText(NamedTuple):
    """What a label adds to the text. A byte that is not a whole character is a lone surrogate."""

    text: str
    starts_word: bool = False
    ends_word: bool = False


class _Marking(NamedTuple):
    """A way in which tokenizers mark word pieces."""

    prefix: str = ""
    suffix: str = ""
    joins: bool = False  # the mark is where a word goes on, and not at its edge

    def piece(self, label: str) -> LabelText:
        text = label.removeprefix(self.prefix).removesuffix(self.suffix)
        is_edge = (text != label) != self.joins
        return LabelText(text, is_edge and bool(self.prefix), is_edge and bool(self.suffix))


_BYTE_LEVEL = _Marking("Ġ")
# Of those that mark equally many labels, the first is taken.
_MARKINGS = (
    _Marking("▁"),
    _Marking(suffix="▁"),
    _Marking(suffix="</w>"),
    _Marking(" "),
    _Marking("|"),
    _BYTE_LEVEL,
    _Marking("##", joins=True),
    _Marking(suffix="@@", joins=True),
)


def is_special(label: str) -> bool:
    return bool(_SPECIAL.fullmatch(label))


def is_separator(phone: str) -> bool:
    return phone == "|" or bool(_SPACE.fullmatch(phone))


def _is_silent(label: str) -> bool:
    return any(names.fullmatch(label) for names in (_BLANK, _PAD, _SENTENCE_EDGE))


def read_as_phones(labels: Sequence[str]) -> list[LabelText]:
    """Read the labels whole, as a lexicon of pronunciations has them."""
    return [
        LabelText("", True)
        if is_separator(label)
        else LabelText("" if _is_silent(label) else label)
        for label in labels
    ]


def read_as_word_pieces(labels: Sequence[str]) -> list[LabelText]:
    """Read the labels by the marking that most of them have, since a mark may also be text."""
    labels = [" " if _SPACE.fullmatch(label) else label for label in labels]

    def evidence(marking: _Marking) -> tuple[int, bool]:
        mark = marking.prefix or marking.suffix
        marked = [x for x in labels if x.startswith(marking.prefix) and x.endswith(marking.suffix)]
        return len(marked) - marked.count(mark), mark in marked and not marking.joins

    marking = max(_MARKINGS, key=evidence)
    is_byte_level = marking == _BYTE_LEVEL or _BYTE_OF.keys() <= set(labels)

    def piece(label: str) -> LabelText:
        if label == " " or _is_silent(label):
            return LabelText("", label == " ")
        found = marking.piece(label)
        if byte := _BYTE.fullmatch(found.text):
            data = bytes.fromhex(byte[1])
        elif is_byte_level:
            data = b"".join(_BYTE_OF.get(letter) or as_bytes(letter) for letter in found.text)
        else:
            return found
        return found._replace(text=data.decode(errors="surrogateescape"))

    return list(map(piece, labels))


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def blank_candidates(labels: Sequence[str]) -> list[int]:
    """Return the labels whose names say that they may be the blank."""
    if named := [number for number, label in enumerate(labels) if _BLANK.fullmatch(label)]:
        return named
    # Of the labels "<s>" and "<pad>", fairseq's blank is the first, and transformers' the second.
    return [
        number
        for number, label in enumerate(labels)
        if _PAD.fullmatch(label) or (number == 0 and _may_be_blank(label))
    ]


def _may_be_blank(label: str) -> bool:
    return not is_text(label) and not is_separator(label) and not _UNKNOWN.fullmatch(label)


def is_text(label: str) -> bool:
    """Return whether the label is surely part of the model's alphabet."""
    return not is_special(label) and not _MAYBE_BLANK.fullmatch(label)
