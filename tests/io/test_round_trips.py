"""Random content, written in each dialect, reads back the same or draws a message."""

import csv
import io
import warnings

import numpy as np
import pytest
import soundfile
from hypothesis import event, given, settings
from hypothesis import strategies as st

from structlat import StructlatError, read_columns, read_lexicon, read_recordings
from structlat.io.lexicons.lexicon import read_words
from structlat.io.scoring.scored_files import UtteranceOptions, match_utterances
from structlat.io.tags.costs import read_costs
from structlat.metrics.folding import read_phone_map
from tests.inputs.test_transcripts import textgrid

ODD = [
    "12",
    "1945",
    "0.5",
    "#",
    ",",
    ";",
    "1,000",
    '"',
    "it's",
    "é",
    "字",
    "=x",
    "word",
    "[1]",
    "!",
]
PLAIN = st.text("abcXY", min_size=1, max_size=5)
WORDS = PLAIN | st.sampled_from(ODD)
PHONES = st.sampled_from(["a", "AE1", "tʃ", "sil", "@", "{", "aː", "r\\", "_"])
TAGS = st.sampled_from(["O", "B-X", "I-X", "NN", ",", "-LRB-", "#"])
SENTENCES = st.lists(WORDS, min_size=1, max_size=5)
SAVING = st.tuples(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"])
)
many = settings(max_examples=150)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("round_trips")


def saved(path, text, saving):
    path.write_text(text, saving[0], newline=saving[1])
    return path


def same_or_a_message(read, expected):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            found = read()
        except StructlatError:
            return event("refused")
    assert found == expected or said


def as_rows(rows, gap):
    if gap not in ",;":
        return "".join(gap.join(row) + "\n" for row in rows)
    csv.writer(text := io.StringIO(), delimiter=gap, lineterminator="\n").writerows(rows)
    return text.getvalue()


FORMATS = {"\t": "tsv", " ": "spaces", ",": "csv", ";": "csv-semicolon"}


@many
@pytest.mark.parametrize("gap", FORMATS)
@given(
    st.dictionaries(WORDS, st.lists(PHONES, min_size=1, max_size=4), min_size=5), st.data(), SAVING
)
def test_lexicons(folder, gap, entries, data, saving):
    numbers = st.sampled_from([[], ["0.5"], ["1"], ["0.9", "0.1", "1.0", "1"]])
    weighted = data.draw(st.booleans())
    rows = [[w, *(data.draw(numbers) if weighted else []), " ".join(p)] for w, p in entries.items()]
    path = saved(folder / "lexicon", as_rows(rows, gap), saving)
    expected = {word: [phones] for word, phones in entries.items()}
    same_or_a_message(lambda: read_lexicon(path), expected)
    if "#" not in entries:
        has_numbers = any(len(row) > 2 for row in rows)
        options = {"format": FORMATS[gap], "header": False, "probabilities": has_numbers}
        assert read_lexicon(path, **options) == expected


@many
@pytest.mark.parametrize("gap", [*FORMATS, "conllu"])
@given(
    st.lists(st.lists(st.tuples(WORDS, TAGS), min_size=1, max_size=5), min_size=4),
    st.booleans(),
    SAVING,
)
def test_columns(folder, gap, sentences, comments, saving):
    def block(sentence):
        if gap == "conllu":
            rows = [[str(n), w, "_", t, *"_" * 6] for n, (w, t) in enumerate(sentence, 1)]
            return as_rows(rows, "\t")
        return as_rows(sentence, gap)

    text = "".join("# text = a b\n" * comments + block(s) + "\n" for s in sentences)
    path = saved(folder / "columns", text, saving)
    expected = tuple([[pair[side] for pair in s] for s in sentences] for side in (0, 1))
    same_or_a_message(lambda: read_columns(path), expected)
    if not comments:
        options = {"format": FORMATS.get(gap, gap), "header": False, "comments": False}
        assert read_columns(path, **options) == expected


def short_textgrid(intervals):
    cells = [f'{a}\n{b}\n"{label.replace(chr(34), chr(34) * 2)}"\n' for a, b, label in intervals]
    head = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n3\n<exists>\n1\n'
    return f'{head}"IntervalTier"\n"phones"\n0\n3\n{len(cells)}\n{"".join(cells)}'


def lines_of(form):
    return lambda intervals: "".join(form(*interval) + "\n" for interval in intervals)


TIMED = {
    "timit.phn": lines_of(lambda a, b, x: f"{round(a * 16e3)} {round(b * 16e3)} {x}"),
    "audacity.txt": lines_of(lambda a, b, x: f"{a:.6f}\t{b:.6f}\t{x}"),
    "htk.lab": lines_of(lambda a, b, x: f"{round(a * 1e7)} {round(b * 1e7)} {x} -1.5"),
    "esps.lab": lambda found: "#\n" + lines_of(lambda a, b, x: f"{b} 121 {x}")(found),
    "long.TextGrid": lambda found: textgrid({"phones": found}),
    "short.TextGrid": short_textgrid,
}


def recording_with(folder, name, text, saving, **options):
    (folder / name).mkdir(exist_ok=True)
    soundfile.write(folder / name / "u.wav", np.zeros(48_000), 16_000)
    saved(folder / name / f"u.{name.split('.')[1]}", text, saving)
    return read_recordings(folder / name, **options)[0]


@pytest.mark.parametrize("name", TIMED)
@given(st.sets(st.integers(1, 47_999), max_size=6), st.data(), SAVING)
def test_timed_labels(folder, name, cuts, data, saving):
    edges = [cut / 16_000 for cut in [0, *sorted(cuts), 48_000]]
    # HTK and ESPS give meanings of their own to backslashes, quotes and semicolons.
    labels = PLAIN | st.just("tʃ") if name.endswith(".lab") else PHONES | WORDS
    intervals = [(a, b, data.draw(labels)) for a, b in zip(edges, edges[1:], strict=False)]
    found = recording_with(folder, name, TIMED[name](intervals), saving)
    assert found.tokens == [label for _, _, label in intervals]
    assert np.allclose(found.times, [interval[:2] for interval in intervals], atol=1e-6)


@many
@pytest.mark.parametrize("top", ["", "0 48000 "])
@given(SENTENCES, SAVING)
def test_plain_transcripts(folder, top, words, saving):
    found = recording_with(folder, "plain.txt", top + " ".join(words) + "\n", saving, words=True)
    assert found.tokens == words


LISTINGS = {
    "trn": "{text} ({id})",
    "sphinx": "<s> {text} </s> ({id})",
    "pocketsphinx": "{text} ({id} -4210)",
    "kaldi": "{id} {text}",
    "stm": "{id} A ann 0.0 9.0 <o,f0,male> {text}",
}


@pytest.mark.parametrize("form", LISTINGS)
@given(st.lists(SENTENCES, min_size=1, max_size=5), st.sampled_from(["utt", "19-198-000"]), SAVING)
def test_scored_files(folder, form, sentences, prefix, saving):
    texts = {f"{prefix}{number}": words for number, words in enumerate(sentences)}
    lines = [LISTINGS[form].format(id=key, text=" ".join(w)) + "\n" for key, w in texts.items()]
    timed = [
        f"{key} A {n}.0 0.5 {w}\n" for key, words in texts.items() for n, w in enumerate(words)
    ]
    reference = saved(folder / "ref", "".join(lines), saving)
    hypothesis = saved(folder / "hyp", "".join(timed if form == "stm" else lines[::-1]), saving)
    rows = match_utterances([reference], [hypothesis], UtteranceOptions()).rows
    assert [(a.split(), b.split()) for _, [[a], [b]] in rows] == [(s, s) for s in sentences]


@pytest.mark.parametrize("form", ["trn", "sphinx", "kaldi", "mlf"])
@given(st.lists(PLAIN, min_size=1, max_size=5), SAVING)
def test_listings_of_transcripts(folder, form, words, saving):
    if form == "mlf":
        text = "\n".join(["#!MLF!#", '"*/u.lab"', *words, "."])
    else:
        text = LISTINGS[form].format(id="u", text=" ".join(words))
    listing = saved(folder / "listing", text, saving)
    assert recording_with(folder, "listed.none", "", saving, transcripts=listing).tokens == words


@given(
    st.dictionaries(PLAIN, WORDS.filter(lambda word: word != "#"), min_size=1),
    st.sampled_from(" \t"),
    SAVING,
)
def test_word_lists_costs_and_phone_maps(folder, pairs, gap, saving):
    path = saved(folder / "words", "\n".join(pairs.values()), saving)
    assert sum(read_words(path), []) == list(pairs.values())
    path = saved(
        folder / "costs", as_rows([(*pair, "0.25") for pair in pairs.items()], gap), saving
    )
    assert read_costs(path) == {a: {b: 0.25} for a, b in pairs.items()}
    assert read_phone_map(saved(folder / "map", as_rows(pairs.items(), gap), saving)) == pairs


def test_the_labels_of_costs_are_composed_as_those_of_columns_are(folder):
    (folder / "costs").write_text("E\u0301 O 2\n", "utf-8")
    assert read_costs(folder / "costs") == {"\u00c9": {"O": 2.0}}
