"""Decoders for a CTC model's scores.

An alignment gives each of T frames one of K labels, of which one is the blank, and scores the sum
of their log probabilities. Its label string is what is left once repeats are merged and blanks
dropped.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from structlat import losses
from structlat.arguments import as_list, check_count, check_finite
from structlat.ctc import alignments
from structlat.ctc.beam_search import BeamSearch
from structlat.ctc.scores import CtcScores, align_if_plain
from structlat.ctc.structure import CtcStructure
from structlat.ctc.timed_words import TimedWord, WordTimer
from structlat.ctc.vocabulary import Vocabulary
from structlat.decode.results import CtcSegmentation, Hypothesis, Path
from structlat.decode.signatures import Emissions, ctc_decoder
from structlat.errors import StructlatError
from structlat.limits import MAX_BEAM, MAX_BONUS, MAX_K_BEST, MAX_LM_WEIGHT
from structlat.parallel import thread_map
from structlat.ragged import Floats, Ints

Result = TypeVar("Result")
HotWords = Iterable[str] | Mapping[str, float]

_HOT_WORD_BONUS = 1.5
_MOST_LABELS_TO_KEEP, _SHORT = 128, 3000  # the second is in frames
_NEEDS_VOCABULARY = "to know of words, the search needs vocabulary=decode.Vocabulary(labels)"


def _search_each(
    given: CtcScores, search: Callable[[int, Floats], Result], jobs: int
) -> list[Result]:
    """Call `search` with each sequence's number and its log probabilities."""
    if jobs == 1 and given.size == 1:
        return [search(0, given.log_probabilities(given.rows))]
    sequences = map(given.log_probabilities, given.split(given.rows))
    with thread_map(jobs) as mapper:
        return list(mapper(search, range(given.size), sequences))


def _make_segmentation(
    frames: Floats,
    labels: Ints,
    found: alignments.ForcedAlignment,
    blank: int,
    vocabulary: Vocabulary | None = None,
) -> CtcSegmentation:
    segments = zip(found.starts.tolist(), found.stops.tolist(), labels.tolist(), strict=True)
    fields = list(segments), found.score, found.confidences, len(frames), blank
    if vocabulary is None or found.score == -np.inf:
        return CtcSegmentation(*fields)
    words = WordTimer(vocabulary, frames.shape[1], blank).words_of_labels(labels, found)
    return CtcSegmentation(*fields, words, vocabulary._speller.text(labels.tolist()))


def _read_scores(
    log_probs: Emissions, blank: int | None, vocabulary: object, **selection: ArrayLike | None
) -> CtcScores:
    """Check the scores against any vocabulary, in which a blank that is not given is found."""
    given = CtcScores(log_probs, 0 if blank is None else blank, **selection)
    if vocabulary is not None and not isinstance(vocabulary, Vocabulary):
        raise StructlatError(_NEEDS_VOCABULARY)
    if vocabulary and given.size:
        vocabulary._check_width(given.labels)
        given.blank = vocabulary._find_blank(given) if blank is None else given.blank
    return given


def _align_texts(
    given: CtcScores, texts: Sequence[str], vocabulary: Vocabulary | None, jobs: int
) -> CtcSegmentation | list[CtcSegmentation]:
    if vocabulary is None:
        raise StructlatError(_NEEDS_VOCABULARY)
    timer = WordTimer(vocabulary, given.labels, given.blank)

    def search(index: int, frames: Floats) -> CtcSegmentation:
        name = given.name_part("the text", index)
        labels, found, words = timer.align(frames, text := timer.read_text(texts[index], name))
        if found.score == -np.inf:
            raise StructlatError(
                f"{name} does not fit: its {len(text.words):,} words need more than the "
                f"{len(frames):,} frames, or a label that the scores forbid"
            )
        aligned = _make_segmentation(frames, labels, found, given.blank)
        return replace(aligned, words=words, text=" ".join(texts[index].split()))

    found = _search_each(given, search, jobs)
    return found if given.batched else found[0]


def _time_hypothesis(
    vocabulary: Vocabulary, frames: Floats, blank: int, labels: Ints, ended_words: Ints
) -> list[TimedWord]:
    timer = WordTimer(vocabulary, frames.shape[1], blank)
    return timer.align(frames, timer.read_hypothesis(labels, ended_words))[2]


@ctc_decoder(CtcSegmentation)
def ctc_best_path(
    log_probs: Emissions,
    blank: int | None = None,
    *,
    vocabulary: Vocabulary | None = None,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    jobs: int = 1,
) -> CtcSegmentation | list[CtcSegmentation]:
    """Return the best alignment of any label string, which is also called greedy decoding.

    Args:
        log_probs: The log probability of each of K labels at each of T frames, (T, K). A batch is
            (B, T, K), or a list of arrays (T, K). Tensors are converted to arrays. Logits and
            probabilities give the same results as the log probabilities that they stand for.
        blank: The blank's label; -1 is the last. By default it is the one that the vocabulary names
            as such, for instance "<blank>", "[PAD]" or "", and otherwise 0.
        vocabulary: The labels' text, with which the result has `words` and `text`. Its lexicon and
            language model play no part here.
        lengths: The number of frames in each sequence of a padded batch, (B,).
        mask: (B, T). False leaves a frame out, and the results count only the frames that are kept.
        jobs: The number of threads among which a batch is shared.

    Returns:
        A CtcSegmentation, or a list of them for a batch. Its `labels` are the label string.

    Example:
        >>> ctc_best_path(np.log([[0.1, 0.9], [0.8, 0.2], [0.3, 0.7], [0.4, 0.6]])).segments
        [(0, 1, 1), (2, 4, 1)]
    """
    given = _read_scores(log_probs, blank, vocabulary, lengths=lengths, mask=mask)

    def search(_: int, frames: Floats) -> CtcSegmentation:
        labels, found = alignments.align_greedily(frames, given.blank)
        return _make_segmentation(frames, labels, found, given.blank, vocabulary)

    found = _search_each(given, search, jobs)
    return given.collect_results([item.score for item in found], found.__getitem__)


@ctc_decoder(CtcSegmentation)
def ctc_align(
    log_probs: Emissions,
    targets: ArrayLike | str | Sequence[str],
    blank: int | None = None,
    *,
    vocabulary: Vocabulary | None = None,
    lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    jobs: int = 1,
) -> CtcSegmentation | list[CtcSegmentation]:
    """Return the best alignment of a known text or label string. The search is exact at any length.

    The arguments that are not listed here are those of `ctc_best_path`.

    Args:
        targets: A text, which needs a `vocabulary`, or label numbers; or a list of either for a
            batch. A text is aligned by the best of all the label strings that spell its words.
            Among numbers, -100 is skipped, as padding.
        target_lengths: The length of each target, (B,), if they are padded with anything else.

    Returns:
        A CtcSegmentation with one segment for each target label, or a list of them.

    Example:
        >>> found = ctc_align(np.log([[0.1, 0.9], [0.8, 0.2], [0.7, 0.3]]), [1, 1])
        >>> found.segments, found.confidences.round(2).tolist()
        ([(0, 1, 1), (2, 3, 1)], [0.9, 0.3])
    """
    is_plain = vocabulary is None and lengths is None and target_lengths is None and mask is None
    if is_plain and (quick := align_if_plain(log_probs, targets, 0 if blank is None else blank)):
        return _make_segmentation(*quick)
    given = _read_scores(log_probs, blank, vocabulary, lengths=lengths, mask=mask)
    if texts := given.read_texts(targets):
        return _align_texts(given, texts, vocabulary, jobs)
    strings = given.read_targets(targets, target_lengths)

    def search(index: int, frames: Floats) -> CtcSegmentation:
        labels = strings.row(index)
        found = alignments.align(frames, labels, given.blank)
        return _make_segmentation(frames, labels, found, given.blank, vocabulary)

    found = _search_each(given, search, jobs)
    scores = [item.score for item in found]
    if -np.inf in scores:
        given.find_too_short(strings)
    return given.collect_results(scores, found.__getitem__)


@ctc_decoder(float)
def ctc_log_likelihood(
    log_probs: Emissions,
    targets: ArrayLike,
    blank: int = 0,
    *,
    lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    jobs: int = 1,
) -> float | list[float]:
    """Return the log probability of a label string, summed over all its alignments.

    The arguments are those of `ctc_align`, but the targets must be label numbers.

    Returns:
        A float, or a list of them for a batch.

    Example:
        >>> round(math.exp(ctc_log_likelihood(np.log([[0.6, 0.4], [0.6, 0.4]]), [1])), 2)
        0.64
    """
    given = CtcScores(log_probs, blank, lengths=lengths, mask=mask)
    strings = given.read_targets(targets, target_lengths)
    totals = _search_each(
        given, lambda i, frames: alignments.log_sum(frames, strings.row(i), given.blank), jobs
    )
    if -np.inf in totals:
        given.find_too_short(strings)
    return given.collect_results(totals, totals.__getitem__)


@ctc_decoder(Path)
def ctc_loss_augmented(
    log_probs: Emissions,
    targets: ArrayLike,
    blank: int = 0,
    *,
    scale: float = 1.0,
    budget: int = 200_000,
    lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    jobs: int = 1,
) -> Path | list[Path]:
    """Return the alignment that maximises score + scale * edit distance to the target.

    The arguments that are not listed here are those of `ctc_align`.

    Args:
        scale: The weight of the edit distance. A positive scale finds a bad alignment that scores
            well, and a negative scale finds a good one.
        budget: The number of nodes after which A* gives up, with a positive scale.

    Returns:
        A Path, or a list of them. Its `path` has a label or the blank for each frame, and its
        `loss` is its label string's distance to the target. `exact` is False where A* gave up.

    Example:
        >>> found = ctc_loss_augmented(np.log([[0.4, 0.6], [0.9, 0.1]]), [1])
        >>> found.path.tolist(), found.loss
        ([0, 0], 1.0)
    """
    given = CtcScores(log_probs, blank, lengths=lengths, mask=mask)
    strings = given.read_targets(targets, target_lengths)
    check_finite("scale", scale)
    check_count("budget", budget)
    rows = np.concatenate([given.rows[:0], *map(given.log_probabilities, given.split(given.rows))])
    with thread_map(jobs) as mapper:
        shape = given.spans, given.labels, given.blank
        data = CtcStructure(*shape, strings, losses.Edit(), budget, mapper)
        found = data.score(np.arange(given.size), rows.ravel()).best(scale)
    assert found.gaps is not None
    scores, gaps = (found.scores + scale * found.losses).tolist(), found.gaps.tolist()
    return given.collect_results(
        scores,
        lambda i: Path(found.parts[i], scores[i], float(found.losses[i]), not gaps[i], gaps[i]),
    )


@ctc_decoder(list[Hypothesis])
def ctc_beam_search(
    log_probs: Emissions,
    k: int = 1,
    blank: int | None = None,
    beam: int = 100,
    *,
    vocabulary: Vocabulary | None = None,
    hot_words: HotWords = (),
    lm_weight: float = 0.5,
    word_bonus: float = 0.0,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    jobs: int = 1,
) -> list[Hypothesis] | list[list[Hypothesis]]:
    """Return the k most probable label strings, each summed over its alignments.

    The arguments that are not listed here are those of `ctc_best_path`.

    Args:
        k: The largest number of strings to return.
        beam: The number of prefixes that are kept after each frame, or k if that is more. With
            k = 1, a beam that has been full also drops prefixes over 10 nats behind the best.
        vocabulary: The labels' text, with any lexicon and language model.
        hot_words: Words or phrases to favour, by 1.5 for each of their characters. A mapping gives
            each its own bonus. They need a `vocabulary`.
        lm_weight: The factor on the language model's log probability, which is in nats.
        word_bonus: The score that is added for each word.

    Returns:
        A list of Hypotheses, best first, or a list of such lists for a batch. They are `exact` if
        the beam always had room to spare.

    Example:
        >>> [found.path.tolist() for found in ctc_beam_search(np.log([[0.6, 0.4], [0.6, 0.4]]), 2)]
        [[1], []]
    """
    check_count("k", k, 1, MAX_K_BEST)
    check_count("beam", beam, 1, MAX_BEAM)
    check_finite("lm_weight", lm_weight, MAX_LM_WEIGHT)
    check_finite("word_bonus", word_bonus, MAX_BONUS)
    given = _read_scores(log_probs, blank, vocabulary, lengths=lengths, mask=mask)
    if not isinstance(hot_words, Mapping):
        hot_words = dict.fromkeys(as_list(hot_words, "hot words"), _HOT_WORD_BONUS)
    if vocabulary is None and (hot_words or word_bonus):
        raise StructlatError(_NEEDS_VOCABULARY)
    if not given.size:
        return []
    searcher = BeamSearch(given.labels, given.blank, vocabulary, hot_words, lm_weight, word_bonus)

    def search(_: int, frames: Floats) -> list[Hypothesis]:
        strings, found = searcher.search(frames, k, max(beam, k)), []
        # Timing words takes longer than the search, so it waits until they are asked for. But the
        # scores of a short input to a model of many labels would take too much memory to keep.
        is_timed_now = k == 1 and frames.shape[1] > _MOST_LABELS_TO_KEEP and len(frames) < _SHORT
        frames = frames.copy() if vocabulary and not is_timed_now else frames
        for labels, score, acoustic, text, ended, exact in strings:
            timing: Callable[[], list[TimedWord]] | None = None
            if vocabulary:
                timing = partial(_time_hypothesis, vocabulary, frames, given.blank, labels, ended)
                timing = timing().copy if is_timed_now else timing
            gap = 0.0 if exact else math.inf
            found.append(Hypothesis(labels, score, 0.0, exact, gap, acoustic, text, timing))
        return found

    found = _search_each(given, search, jobs)
    return given.collect_results(
        [row[0].score if row else -np.inf for row in found], found.__getitem__
    )
