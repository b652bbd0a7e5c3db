"""Words' times, against the best of every alignment whose labels spell the text."""

import pickle
from itertools import groupby, product

import numpy as np
import pytest
from pytest import approx

from structlat import StructlatError, decode
from structlat.ctc import alignments
from tests.ctc.test_words import ALPHABETS, PRONUNCIATIONS
from tests.oracle import collapsed, log_softmax

LETTERS = decode.Vocabulary(["<pad>", "|", *"ACT'"])


def spoken(frames, labels="_|ACT'"):
    return log_softmax(9.0 * np.array([[frame == label for label in labels] for frame in frames]))


def times(words):
    return [(word.text, word.start, word.stop) for word in words]


def timed_by_hand(path, frames, labels, text_of):
    """Return a path's words. A label is of the word that it lengthens or adds."""
    words, said, step = [], [], 0
    for label, run in groupby(path):
        steps = range(step, step := step + len(list(run)))
        before = text_of(said).split()
        said += [labels[label]] if label else []
        if (now := text_of(said).split()) != before:
            words += [[]] * (len(now) - len(before))
            words[-1] = words[-1] + [(t, np.exp(frames[t, label])) for t in steps]
    return [(own[0][0], own[-1][0] + 1, np.mean([p for _, p in own])) for own in words]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("alphabet", sorted(set(ALPHABETS) - {"trailing"}))
def test_a_text_gets_the_best_of_all_its_spellings(alphabet, seed, monkeypatch):
    monkeypatch.setattr(alignments, "_CELLS_AT_ONCE", [1, 1 << 20][seed % 2])
    labels, text_of, _ = ALPHABETS[alphabet]
    frames = log_softmax(2 * np.random.default_rng(seed).standard_normal((5, len(labels))))
    best, vocabulary = {}, decode.Vocabulary(labels)
    for path in product(range(len(labels)), repeat=len(frames)):
        text = " ".join(text_of([labels[label] for label in collapsed(path, 0)]).split())
        if "@@" not in text:
            best[text] = max(best.get(text, (-np.inf,)), (frames[range(5), path].sum(), path))
    for text, (score, path) in best.items():
        found = decode.ctc_align(frames, text, vocabulary=vocabulary)
        assert found.score == approx(score) and tuple(found.path) == path
        assert [word.text for word in found.words] == text.split()
        expected = timed_by_hand(path, frames, labels, text_of)
        assert [(w.start, w.stop, approx(w.confidence)) for w in found.words] == expected


@pytest.mark.parametrize("alphabet", sorted(set(ALPHABETS) - {"trailing"}))
def test_every_decoder_times_words_as_forced_alignment_does(alphabet):
    labels, rng = ALPHABETS[alphabet][0], np.random.default_rng(0)
    frames, vocabulary = 3 * rng.standard_normal((6, 30, 4)), decode.Vocabulary(labels)
    found = decode.ctc_best_path(frames, vocabulary=vocabulary)
    lists = [decode.ctc_beam_search(frames, k, vocabulary=vocabulary) for k in (1, 3)]
    for results in found, *(r for ranked in lists for r in zip(*ranked, strict=True)):
        aligned = decode.ctc_align(frames, [r.text for r in results], vocabulary=vocabulary)
        assert [r.words for r in results] == [a.words for a in aligned] != [[]] * 6
    by_number = decode.ctc_align(frames, [f.labels for f in found], vocabulary=vocabulary)
    assert [times(a.words) for a in by_number] == [times(f.words) for f in found]


def test_a_lexicon_chooses_among_pronunciations():
    vocabulary = decode.Vocabulary(["", "A", "B"], lexicon=PRONUNCIATIONS)
    frames = spoken("_B_AB_A", "_AB")
    found = decode.ctc_align(frames, "AB ab, a.", vocabulary=vocabulary)
    assert times(found.words) == [("AB", 1, 2), ("ab,", 3, 5), ("a.", 6, 7)]
    for hypothesis in decode.ctc_beam_search(frames, 5, vocabulary=vocabulary):
        aligned = decode.ctc_align(frames, hypothesis.text, vocabulary=vocabulary)
        assert hypothesis.words == aligned.words
    with pytest.raises(StructlatError, match="'bab', which the lexicon lacks"):
        decode.ctc_align(frames, "a bab", vocabulary=vocabulary)


def test_a_text_may_be_as_it_was_typed():
    frames = spoken("|_A|CAT'_|_AC|TT_AT|")
    found = decode.ctc_align(frames, '"A cat’ — ac-tat!"', vocabulary=LETTERS)
    assert times(found.words) == [('"A', 2, 3), ("cat’", 4, 8), ('ac-tat!"', 11, 19)]
    assert found.words[0].confidence == approx(np.exp(frames[2, 2]))


def test_a_script_without_spaces_has_a_word_for_each_label():
    vocabulary, frames = decode.Vocabulary(["", "你", "好"]), spoken("_你_好好", "_你好")
    for found in (
        decode.ctc_align(frames, "你好。", vocabulary=vocabulary),
        decode.ctc_best_path(frames, vocabulary=vocabulary),
        decode.ctc_beam_search(frames, vocabulary=vocabulary)[0],
    ):
        assert times(found.words) == [("你", 1, 2), ("好", 3, 5)]


@pytest.mark.parametrize("more_labels", ["", "".join(map(chr, range(0x400, 0x480)))], ids=len)
def test_words_do_not_change_with_the_callers_array(more_labels):
    frames = spoken("_CAT_|A", "_|ACT'" + more_labels)
    vocabulary = decode.Vocabulary([*LETTERS.labels, *more_labels])
    [best] = decode.ctc_beam_search(frames, vocabulary=vocabulary)
    frames[:] = frames[::-1]
    assert b"Vocabulary" not in (pickled := pickle.dumps(best))
    for copy in pickle.loads(pickled), best:
        assert times(copy.words) == [("CAT", 1, 4), ("A", 6, 7)]
    assert decode.ctc_beam_search(frames)[0].words is decode.ctc_best_path(frames).words is None


@pytest.mark.parametrize(
    "text, vocabulary, message",
    [
        ("a cat", None, "needs vocabulary="),
        ("a 42", LETTERS, "the text has '42', which the labels cannot spell"),
        ("a cat act", LETTERS, "3 words need more than the 5 frames"),
    ],
)
def test_a_text_that_cannot_be_aligned_says_why(text, vocabulary, message):
    with pytest.raises(StructlatError, match=message):
        decode.ctc_align(spoken("A|CAT"), text, vocabulary=vocabulary)
