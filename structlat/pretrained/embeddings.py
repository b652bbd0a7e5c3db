"""Reading a table of vectors: a network's word pieces, or the words of a text file. No torch."""

import json
import os
import unicodedata
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import safetensors

from structlat.errors import InputError, StructlatError, note, option
from structlat.extras import optional
from structlat.io.text import BinaryFileError, read_lines
from structlat.pretrained.hub import summarise_error
from structlat.ragged import Floats

if TYPE_CHECKING:
    from tokenizers import Tokenizer

# What the table is called in BERT, ModernBERT, Llama, GPT-2, T5, XLNet and model2vec.
_TABLE_NAMES = (
    *("word_embeddings.weight", "tok_embeddings.weight", "embed_tokens.weight", "wte.weight"),
    *("shared.weight", "word_embedding.weight", "embeddings"),
)
_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_MOST_WORDS = 200_000  # such files list the commonest words first
_TEXT_FORMAT = (
    "expected a word and its numbers, as in word2vec's, GloVe's and fastText's text files"
)


class Embeddings(NamedTuple):
    rows: Floats  # (words or pieces, values)
    words: list[str]  # of the rows, if they are whole words
    tokenizer: str  # or else the JSON that the `tokenizers` library cuts words into pieces by


def read_embeddings(name: str) -> Embeddings:
    """`name` is a text file, a model's folder, or a model's name in the hub."""
    found = _read_text_file(name) if os.path.isfile(name) else _read_model(name)
    if not np.isfinite(found.rows).all():
        raise InputError(name, "its vectors hold NaN or infinite values")
    return found


def _read_text_file(path: str) -> Embeddings:
    rows: dict[str, Floats] = {}
    try:
        lines = ((number, line) for number, line in read_lines(path) if line.strip())
        if (first := next(lines, None)) is None:
            raise InputError(path, f"the file is empty; {_TEXT_FORMAT}")
        fields = _split_fields(first[1])
        has_header = len(fields) == 2 and all(map(str.isdecimal, fields))
        width = int(fields[1]) if has_header else len(fields) - 1
        for number, line in lines if has_header else chain([first], lines):
            if len(rows) == _MOST_WORDS:
                note(f"{path}: took the first {_MOST_WORDS:,} words.")
                break
            word, vector = _read_row(path, number, _split_fields(line), width)
            rows.setdefault(unicodedata.normalize("NFC", word), vector)
    except BinaryFileError:
        cause = "this is not text. Give the vectors' text form, such as a .vec file, or a folder"
        raise InputError(path, cause) from None
    if len(rows) < 2:
        raise InputError(path, f"it has fewer than two words; {_TEXT_FORMAT}")
    return Embeddings(np.array(list(rows.values())), list(rows), "")


def _split_fields(line: str) -> list[str]:
    """Only spaces and tabs separate, since fastText has a vector for the no-break space."""
    return list(filter(None, line.replace("\t", " ").split(" ")))


def _read_row(path: str, number: int, fields: list[str], width: int) -> tuple[str, Floats]:
    """A few words of GloVe have spaces in them, so the numbers are counted from the end."""
    words, numbers = fields[: len(fields) - width], fields[len(fields) - width :]
    # A line with too many numbers would otherwise pass as a word with spaces.
    is_too_long = len(words) > 1 and "." in words[-1] and words[-1].strip("-.0123456789e") == ""
    if not width or len(fields) < width or (is_too_long and any(map(str.isdigit, words[-1]))):
        cause = f"expected a word and {width} numbers, but found {len(fields)} fields"
        raise InputError(path, cause if width else _TEXT_FORMAT, number)
    try:
        vector = np.array(numbers, np.float64)
    except ValueError as error:
        raise InputError(path, f"{_TEXT_FORMAT} ({error!s:.80})", number) from None
    if not (np.abs(vector) < 1e15).all():
        raise InputError(path, "this vector holds a value that is NaN or infinite", number)
    return " ".join(words), vector.astype(np.float32)


def read_tokenizer(text: str) -> "Tokenizer":
    """Return the tokenizer of this JSON, set to cut words and to add or drop nothing."""
    tokenizers = optional("tokenizers", "vectors")
    if not tokenizers.__version__.startswith("0."):  # 1.0 does not say which word a piece is from
        raise StructlatError(
            f"word vectors need a version of tokenizers before 1, not {tokenizers.__version__}: "
            'run pip install "tokenizers<1"'
        )
    tokenizer = tokenizers.Tokenizer.from_str(text)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # a word such as [SEP] is only text
    return tokenizer


def _read_model(name: str) -> Embeddings:
    optional("ml_dtypes", "vectors")  # which teaches NumPy bfloat16
    try:
        if (tokenizer := _find_file(name, "tokenizer.json")) is None:
            raise InputError(name, "this model has no tokenizer.json, which its vectors need")
        text = tokenizer.read_text("utf-8")
        read_tokenizer(text)  # fails now, if it is damaged
        return Embeddings(_read_table(name), [], text)
    except StructlatError:
        raise
    except Exception as error:  # the hub, the tokenizer and safetensors each have their own
        detail = summarise_error(error)
        if os.path.isdir(name):
            raise InputError(name, f"cannot read this model's vectors ({detail})") from None
        raise InputError(
            name,
            "this is not a file or a folder, and either the model hub has no model of that name or "
            "the network cannot be reached. Check the name, or download the model elsewhere and "
            f"give its folder as {option('vectors')} ({detail})",
        ) from None


def _read_table(name: str) -> Floats:
    if (path := _find_file(name, _WEIGHTS)) is None and (index := _find_file(name, _INDEX)):
        files = json.loads(index.read_bytes())["weight_map"]
        path = _find_file(name, files[_choose_tensor(name, list(files))])
    if path is None:
        raise InputError(
            name, f"this model has no {_WEIGHTS}; save it again with `save_pretrained`"
        )
    with safetensors.safe_open(os.fspath(path), "numpy") as file:
        return file.get_tensor(_choose_tensor(name, file.keys())).astype(np.float32)


def _choose_tensor(name: str, tensors: list[str]) -> str:
    for wanted in _TABLE_NAMES:
        for tensor in tensors:
            if f".{tensor}".endswith(f".{wanted}"):
                return tensor
    raise InputError(name, "this model has no table of word pieces, as a model of text has")


def _find_file(name: str, file: str) -> Path | None:
    if os.path.isdir(name):
        return Path(name, file) if Path(name, file).is_file() else None
    hub = optional("huggingface_hub", "vectors")
    errors = optional("huggingface_hub.errors", "vectors")
    try:
        return Path(hub.hf_hub_download(name, file))
    except errors.LocalEntryNotFoundError:  # the hub was not reached
        raise
    except errors.EntryNotFoundError:
        return None
