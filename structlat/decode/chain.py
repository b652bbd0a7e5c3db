"""Decoders for a linear chain. With T steps and K labels, a path y scores

    start[y[0]] + sum of emissions[t, y[t]] + sum of transitions[y[t - 1], y[t]] + end[y[-1]]

and -inf forbids. Every function here that takes `emissions` has the arguments that `viterbi`
describes.
"""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from structlat import losses
from structlat.arguments import check_count, check_finite, in_order_of_number
from structlat.chunk_tags import are_chunk_tags, can_follow, scheme_named
from structlat.decode.results import Path, Posterior, Segmentation
from structlat.decode.signatures import Emissions, chain_decoder
from structlat.errors import StructlatError
from structlat.limits import MAX_K_BEST
from structlat.ragged import Floats, Ints, Ragged
from structlat.search import paths
from structlat.search.chain import END, START, padded, viterbi_if_plain
from structlat.search.graph import EPSILON, Graph
from structlat.search.scores import ChainScores, find_repeats, read_scores

LossOrCosts = str | losses.Loss[Hashable] | ArrayLike

_LOSSES = losses.AcceptedLosses("hamming", (losses.LabelLoss, losses.SequenceLoss))


@chain_decoder(Path)
def viterbi(
    emissions: Emissions,
    transitions: ArrayLike | None = None,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    allowed: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
) -> Path | list[Path]:
    """Return the highest-scoring path through a linear chain.

    Args:
        emissions: The score of each of K labels at each of T steps, (T, K). A batch is (B, T, K),
            or a list of arrays (T, K). Tensors are converted to arrays.
        transitions: The score of each pair of neighbours, (K, K) as [from, to], or None for zeros.
        start: The score of starting with each label, (K,).
        end: The score of ending with each label, (K,).
        allowed: A mask with the shape of `emissions`; False forbids a label at a step.
        lengths: The number of steps in each sequence of a padded batch, (B,).
        mask: (B, T), or (T,) for one sequence. False leaves a step out, wherever it is. Its
            neighbours are then adjacent, and the results have only the steps that are kept.

    Returns:
        A Path, or a list of them for a batch.

    Example:
        >>> viterbi([[2.0, 0.0], [0.0, 1.0]], [[0.0, -3.0], [0.0, 0.0]]).path.tolist()
        [0, 0]
    """
    is_plain = allowed is None and lengths is None and mask is None
    if is_plain and (quick := viterbi_if_plain(emissions, transitions, start, end)):
        path, totals = quick
        return Path(path, totals[0]) if path.ndim == 1 else list(map(Path, path, totals))
    given = ChainScores(emissions, transitions, start, end, allowed, lengths=lengths, mask=mask)
    path, scores = given.transitions.viterbi(given.emission, given.spans)
    found = given.split(path)
    return given.collect_results(scores.tolist(), lambda i: Path(found[i], float(scores[i])))


@chain_decoder(Path)
def loss_augmented(
    emissions: Emissions,
    transitions: ArrayLike | None,
    reference: ArrayLike,
    loss: LossOrCosts = "hamming",
    scale: float = 1.0,
    *,
    merge: bool | None = None,
    budget: int = 200_000,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    allowed: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
) -> Path | list[Path]:
    """Return the path that maximises score + scale * loss.

    The arguments that are not listed here are those of `viterbi`.

    Args:
        reference: Label numbers, (T,), or a list of them for a batch. For edit distance it may
            have any length. -100 leaves a step out, as `mask` does; with `merge`, it is padding.
        loss: "hamming"; a matrix (K, K) of costs [reference label, path label]; "edit", the
            distance from the reference to the path; or the same as an object of `structlat.losses`.
        scale: The weight of the loss. A positive scale finds a bad path that scores well, and a
            negative scale finds a good one.
        merge: For edit distance, True merges repeated labels first, in the path and in the
            reference, which suits frames of speech. False compares them as they are, which suits
            tags. By default the path is merged, and a reference that repeats a label is refused.
        budget: The number of nodes after which A* gives up, for edit distance at a positive scale.

    Returns:
        A Path with its `loss`, or a list of them. `exact` is False where A* gave up.

    Example:
        >>> loss_augmented([[0.5, 0.0]], np.zeros((2, 2)), reference=[0]).path.tolist()
        [1]
    """
    check_finite("scale", scale)
    if isinstance(loss, str | losses.Loss):
        loss = _LOSSES.resolve(loss)
    stepwise = not (isinstance(loss, losses.SequenceLoss) and (merge or merge is None))
    selection = {"lengths": lengths, "mask": mask, "tags": reference if stepwise else None}
    given = ChainScores(emissions, transitions, start, end, allowed, **selection)
    references = given.read_references(reference, "the reference", stepwise)
    if isinstance(loss, losses.SequenceLoss):
        check_count("budget", budget)
        if not stepwise:
            references = _merge_repeats(references, given, refuse=merge is None)
        references = paths.terminated(references)
        graph = given.transitions.graph(np.arange(given.labels), merge=not stepwise)
        answer = loss._search(graph.trellis(given.emission, given.spans), references, scale, budget)
        path = np.append(graph.column, 0)[answer.parts]  # an arc of -1 means that there is no path
        scores, errors, gaps = answer.scores + scale * answer.losses, answer.losses, answer.gaps
    else:
        costs = loss.matrix(range(given.labels)) if isinstance(loss, losses.LabelLoss) else loss
        costs = read_scores(costs, "the cost matrix", (given.labels, given.labels))
        if not np.isfinite(costs).all():
            raise StructlatError("the cost matrix must be finite")
        given.check_one_for_each_step(references, "with this loss, the reference")
        gold = references.values
        extra = padded((scale * costs).astype(given.emission.dtype), 0)
        path, scores = given.transitions.viterbi(given.emission + extra[gold], given.spans)
        errors, gaps = Ragged(costs[gold, path], given.spans).sums(), None
    found = given.split(path.astype(np.int32))

    def result(index: int) -> Path:
        gap = 0.0 if gaps is None else float(gaps[index])
        return Path(found[index], float(scores[index]), float(errors[index]), gap == 0, gap)

    return given.collect_results(scores, result)


def _merge_repeats(references: Ragged, given: ChainScores, refuse: bool) -> Ragged:
    """Merge or refuse a reference's repeated labels, since no merged path could equal it."""
    is_repeat = find_repeats(references)
    if not is_repeat.any():
        return references
    if refuse:
        place = is_repeat.argmax()
        where = given.name_part("the reference", references.row_indices()[place])
        raise StructlatError(
            f"{where} repeats the label {references.values[place]}. Pass merge=False to compare it "
            "with the path as it is, as for tags, or merge=True to merge the repeats in both, as "
            "for frames of speech"
        )
    kept = np.flatnonzero(~is_repeat)
    return Ragged(references.values[kept], kept.searchsorted(references.offsets))


@chain_decoder(Segmentation)
def forced_alignment(
    emissions: Emissions,
    transitions: ArrayLike | None,
    reference: ArrayLike,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    allowed: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
) -> Segmentation | list[Segmentation]:
    """Return the best way to give each label of a reference, in order, one or more steps.

    Args:
        reference: At most T label numbers, or a list of them for a batch. The other arguments are
            as for `viterbi`.

    Returns:
        A Segmentation with one segment for each reference label, or a list of them.

    Example:
        >>> forced_alignment([[1, 0], [1, 0], [0, 1]], np.zeros((2, 2)), [0, 1]).segments
        [(0, 2, 0), (2, 3, 1)]
    """
    given = ChainScores(emissions, transitions, start, end, allowed, lengths=lengths, mask=mask)
    references = given.read_references(reference, "the reference", stepwise=False)
    found = [
        _align_labels(emission, given.transitions.scores, references.row(index))
        for index, emission in enumerate(given.split(given.emission))
    ]
    return given.collect_results([item.score for item in found], found.__getitem__)


def _align_labels(emission: Floats, transitions: Floats, labels: Ints) -> Segmentation:
    # State n has spent a step or more on n labels. Even arcs move on, and odd ones stay.
    arc = np.arange(2 * len(labels))
    source, target = (arc + 1) // 2, arc // 2 + 1
    column = labels[target - 1]
    weight = transitions[np.append(START, labels)[source], column]
    final = np.full(len(labels) + 1, -np.inf)
    final[-1] = transitions[END, labels[-1]] if len(labels) else 0
    graph = Graph(source, target, column, np.full(len(arc), EPSILON), weight, final)
    arcs, [score] = paths.best_paths(graph.trellis(emission))
    edges = [*np.flatnonzero(arcs % 2 == 0).tolist(), len(emission)]
    return Segmentation(list(zip(edges, edges[1:], labels.tolist(), strict=False)), float(score))


@chain_decoder(list[Path])
def k_best(
    emissions: Emissions,
    transitions: ArrayLike | None,
    k: int,
    *,
    merge: bool = False,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    allowed: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
) -> list[Path] | list[list[Path]]:
    """Return the k highest-scoring paths.

    The arguments that are not listed here are those of `viterbi`.

    Args:
        k: The largest number of paths to return.
        merge: Keep only the best of the paths that are equal once repeated labels are merged.

    Returns:
        A list of Paths, best first, or a list of such lists for a batch.

    Example:
        >>> [found.score for found in k_best([[2.0, 0.0, 1.0]], np.zeros((3, 3)), 2)]
        [2.0, 1.0]
    """
    check_count("k", k, 1, MAX_K_BEST)
    given = ChainScores(emissions, transitions, start, end, allowed, lengths=lengths, mask=mask)
    graph = given.transitions.graph(np.arange(given.labels), merge)
    trellis = graph.trellis(given.emission, given.spans)
    found = [
        [
            Path(trellis.column[arcs], float(score))
            for arcs, score in zip(*paths.k_best(trellis, index, k), strict=True)
        ]
        for index in range(len(given.spans) - 1)
    ]
    best_scores = [ranked[0].score if ranked else -np.inf for ranked in found]
    return given.collect_results(best_scores, found.__getitem__)


@chain_decoder(float)
def log_partition(
    emissions: Emissions,
    transitions: ArrayLike | None = None,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    allowed: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
) -> float | list[float]:
    """Return the log of the sum of exp(score) over all paths.

    The arguments are those of `viterbi`.

    Returns:
        A float, or a list of them for a batch.

    Example:
        >>> round(log_partition(np.zeros((3, 2)), np.zeros((2, 2))), 3)  # log 8
        2.079
    """
    given = ChainScores(emissions, transitions, start, end, allowed, lengths=lengths, mask=mask)
    totals = given.transitions.marginals(given.emission, given.spans).log_totals
    return given.collect_results(totals, lambda i: float(totals[i]))


@chain_decoder(Posterior)
def marginals(
    emissions: Emissions,
    transitions: ArrayLike | None = None,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    allowed: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
) -> Posterior | list[Posterior]:
    """Return the probability of each label at each step, and the expected transition counts.

    These are the gradients of the log-partition. The arguments are those of `viterbi`.

    Returns:
        A Posterior, or a list of them for a batch.

    Example:
        >>> marginals(np.zeros((1, 2)), np.zeros((2, 2))).labels.tolist()
        [[0.5, 0.5]]
    """
    given = ChainScores(emissions, transitions, start, end, allowed, lengths=lengths, mask=mask)
    totals, states, counts = given.marginals(transitions=True)
    labels = given.split(states)
    return given.collect_results(
        totals, lambda i: Posterior(float(totals[i]), labels[i], counts[i, :START])
    )


def tag_constraints(
    tags: Sequence[str] | Mapping[str, int] | Mapping[int, str],
    scheme: str = "iob2",
    *,
    open_ends: bool = False,
) -> tuple[Floats, Floats, Floats]:
    """Return scores to add to your own, which are -inf where chunk tags would be illegal.

    Args:
        tags: The K tags, such as "B-PER", in the order of their label numbers; or a mapping
            between the two, such as transformers' `label2id` or `id2label`.
        scheme: "iob2", "iob1", "ioe2", "ioe1" or "bioes".
        open_ends: Let a sequence start and end inside a chunk, as a window of a long text may.

    Returns:
        `transitions` (K, K), `start` (K,) and `end` (K,).

    Example:
        >>> transitions, start, end = tag_constraints(["O", "B-PER", "I-PER"])
        >>> start.tolist()
        [0.0, 0.0, -inf]
    """
    tags, scheme = in_order_of_number(tags, "tags"), scheme_named(scheme)
    if not are_chunk_tags(tags):
        raise StructlatError(f"expected chunk tags such as B-PER, not {tags!r:.80}")
    with_edge = [*tags, "O"]  # the edges of a sentence count as O
    legal = [[can_follow(scheme, before, after) for after in with_edge] for before in with_edge]
    scores = np.where(legal, 0.0, -np.inf)
    if open_ends:  # any tag may lie beyond the edge
        return scores[:-1, :-1], scores[:, :-1].max(0), scores[:-1].max(1)
    return scores[:-1, :-1], scores[-1, :-1], scores[:-1, -1]
