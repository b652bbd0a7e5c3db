"""N-gram language models in the ARPA format, as KenLM and SRILM write them."""

import math
import re
import unicodedata
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from structlat.errors import InputError
from structlat.io.text import (
    BinaryFileError,
    NumberedLine,
    PathLike,
    fields_of,
    name_of,
    read_lines,
)
from structlat.limits import MAX_NGRAM_ORDER
from structlat.ragged import Floats, Ints, Ragged, offsets_of

_COUNT = re.compile(r"ngram\s+(\d{1,18})\s*=\s*(\d{1,18})")
_SECTION = re.compile(r"\\(\d{1,18})-grams:")
# IRSTLM's own formats look like ARPA after their first line, but their numbers mean other things.
_IRSTLM_FORMATS = {
    "iARPA": "intermediate iARPA format: convert it with `compile-lm --text=yes IN OUT`",
    "qARPA": "quantised qARPA format: give the ARPA file that `quantize-lm` read",
}


class Ngrams(NamedTuple):
    """An ARPA file's n-grams, in the order of the file. The scores are natural logarithms."""

    words: dict[str, int]  # in NFC
    ngrams: Ragged
    log_probabilities: Floats  # (n-grams,), as are the next two
    backoffs: Floats
    lines: Ints


def read_arpa(path: PathLike, encoding: str | None = None) -> Ngrams:
    name, lines = name_of(path), read_lines(path, encoding)
    _skip_to_data(name, lines)
    declared: dict[int, int] = {}
    numbers: dict[str, int] = {}
    symbols, orders, places = array("i"), array("i"), array("i")
    scores, backoffs, order = array("f"), array("f"), 0
    for number, line in lines:
        fields = fields_of(line)
        if not fields:
            continue
        if fields == ["\\end\\"]:
            break
        if fields[0][0] == "\\" and (section := _SECTION.fullmatch(fields[0])):
            order = _order(section[1], name, number)
            continue
        if not order and (count := _COUNT.fullmatch(line.strip())):
            declared[_order(count[1], name, number)] = int(count[2])
            continue
        try:
            score, backoff = _scores(fields, order)
            if order == 1:
                numbers.setdefault(fields[1], len(numbers))
            symbols.extend([numbers[word] for word in fields[1 : order + 1]])
        except ValueError:
            expected = f"a log probability, {order} words and perhaps a back-off weight"
            cause = f"expected {expected if order else 'ngram N=COUNT'}, not {line!r:.60}"
            raise InputError(name, cause, number) from None
        except KeyError as error:
            raise InputError(name, f"the word {error} is not among the 1-grams", number) from None
        orders.append(order)
        places.append(number)
        scores.append(score)
        backoffs.append(backoff)
    else:
        raise InputError(name, "the file is cut short: it has no \\end\\ line")
    found = np.bincount(orders, minlength=max(declared, default=0) + 1)
    for order, wanted in declared.items():
        if found[order] != wanted:
            raise InputError(name, f"it declares {wanted} {order}-grams, but has {found[order]}")
    if not numbers:
        raise InputError(name, "it has no 1-grams")
    return Ngrams(
        {unicodedata.normalize("NFC", word): number for word, number in numbers.items()},
        Ragged(np.array(symbols), offsets_of(np.array(orders))),
        math.log(10) * np.array(scores, np.float64),
        math.log(10) * np.array(backoffs, np.float64),
        np.array(places),
    )


def _skip_to_data(name: str, lines: Iterator[NumberedLine]) -> None:
    advice = "give the ARPA text, plain or gzipped, and not a KenLM binary"
    try:
        for number, line in lines:
            fields = fields_of(line)
            if fields == ["\\data\\"]:
                return
            if fields and fields[0] in _IRSTLM_FORMATS:
                raise InputError(name, f"this is IRSTLM's {_IRSTLM_FORMATS[fields[0]]}", number)
    except BinaryFileError:
        raise InputError(name, f"this is not text: {advice}") from None
    raise InputError(name, f"it has no \\data\\ line: {advice}")


def _order(digits: str, name: str, line: int) -> int:
    if int(digits) > MAX_NGRAM_ORDER:
        cause = f"an n-gram may have at most {MAX_NGRAM_ORDER} words, not {digits}"
        raise InputError(name, cause, line)
    return int(digits)


def _scores(fields: list[str], order: int) -> tuple[float, float]:
    """Return a line's log probability and back-off weight. As in SRILM, -99 stands for zero."""
    if not order or not order < len(fields) < order + 3:
        raise ValueError
    score, backoff = float(fields[0]), float(fields[-1]) if len(fields) > order + 1 else 0.0
    if not (score < 99 and backoff < 99):
        raise ValueError
    return max(score, -99), max(backoff, -99)
