"""How a tagger does on held-out texts or sentences, for a guarantee or a table of thresholds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from structlat import losses
from structlat.chunk_tags import chunks_of
from structlat.executor import Executor
from structlat.guarantees.evidence import Evidence, Measure, Outputs
from structlat.io.models.model_file import all_of
from structlat.io.spans.documents import Document, Span, spans_in
from structlat.io.tags.sentences import Sentences
from structlat.tagging.labelling import TaggerModel
from structlat.tagging.partial_labels import Label
from structlat.tagging.structure import ScoredSentences
from structlat.values.guarantee import LOWEST_THRESHOLD

_SHORTEST_KEY = 30  # characters; a shorter text may well recur


class Judged(NamedTuple):
    """One text's true spans, and what the model gives for it."""

    references: Sequence[Span]
    predicted: Sequence[Span]

    def are_right(self) -> list[bool]:
        true = {(span.start, span.end, span.label) for span in self.references}
        return [(span.start, span.end, span.label) in true for span in self.predicted]

    def is_all_right(self) -> bool:
        return sum(self.are_right()) == len(self.references) == len(self.predicted)


def list_keys(examples: object) -> Iterator[str]:
    """Yield each example's characters, which are the same however its file cut or spaced them."""
    for example in examples if isinstance(examples, Sequence) else ():
        if isinstance(example, tuple) and len(example) == 2 and not isinstance(example[1], str):
            example = example[0]  # a text or a sentence, without its labels
        elif isinstance(example, Document | Mapping):
            example = example.text if isinstance(example, Document) else example.get("text")
        tokens = example.split() if isinstance(example, str) else example
        if not isinstance(tokens, list):
            continue
        words = [token[0] if isinstance(token, tuple) else token for token in tokens]
        if all_of(str, words) and len(key := "".join(words)) >= _SHORTEST_KEY:
            yield key


def _measure_spans(texts: Sequence[Judged], loss: object) -> Measure:
    """1 - F = (wrong + beta² missed) / (predicted + beta² references)."""
    beta = loss.beta if isinstance(loss, losses.ChunkF) else 1.0
    counts = [(sum(text.are_right()), len(text.predicted), len(text.references)) for text in texts]
    right, predicted, references = np.array(counts, float).reshape(-1, 3).T
    sizes = (predicted + beta**2 * references) / (1 + beta**2)
    return Measure(f"F{beta:g}", sizes - right, sizes, "spans", is_score=True)


def _measure_labels(
    loss: object, gold: Sequence[list[Label]], predicted: Sequence[list[Label]]
) -> list[Measure]:
    """Return the model's own loss if it counts each sentence's errors, and the token error."""
    pairs = list(zip(gold, predicted, strict=True))
    wrong = ((sum(a != b for a, b in zip(*pair, strict=True)), len(pair[0])) for pair in pairs)
    tokens = Measure.of_shares("the mean share of a sentence's tokens that are mislabelled", wrong)
    if not callable(loss) or isinstance(loss, losses.Hamming | losses.ChunkF):
        return [tokens]
    called = getattr(loss, "name", "own")
    name = f"the mean of a sentence's {called} loss over its length, capped at 1,"
    return [Measure.of_shares(name, ((loss(*pair), len(pair[0])) for pair in pairs)), tokens]


def _as_outputs(texts: Sequence[Judged]) -> Outputs:
    units = np.arange(len(texts)).repeat([len(text.predicted) for text in texts])
    confidences = np.array([span.confidence for text in texts for span in text.predicted], float)
    is_right = np.array([right for text in texts for right in text.are_right()], bool)
    references = np.array([len(set(text.references)) for text in texts])
    return Outputs("span", units, confidences, is_right, references)


class Asked(NamedTuple):
    loss: object  # the model's own, if it was given one
    accepts_texts: bool
    candidates: bool  # whether to find the spans that are off the best path too
    executor: Executor


def _judge_spans(
    unit: str,
    references: Sequence[Sequence[Span]],
    find: Callable[[float | None], Iterable[list[Span]]],
    find_lowest: Callable[[], list[float]],
    asked: Asked,
) -> Evidence:
    texts = [Judged(*pair) for pair in zip(references, find(None), strict=True)]
    measures = [_measure_spans(texts, asked.loss)]
    if asked.accepts_texts:
        is_right = [text.is_all_right() for text in texts]
        return Evidence(unit, measures, Outputs.one_each(unit, find_lowest(), is_right))
    if not asked.candidates:
        return Evidence(unit, measures, _as_outputs(texts))
    likely = [Judged(*pair) for pair in zip(references, find(LOWEST_THRESHOLD), strict=True)]
    return Evidence(unit, measures, _as_outputs(texts), _as_outputs(likely))


def judge_documents(model: TaggerModel, documents: Sequence[Document], asked: Asked) -> Evidence:
    texts = [document.to_tag for document in documents]
    return _judge_spans(
        "text",
        list(map(spans_in, documents)),
        lambda threshold: model.span_finder(threshold).find_spans(texts, asked.executor),
        lambda: model.span_finder().lowest_confidences(texts, asked.executor),
        asked,
    )


def judge_sentences(
    model: TaggerModel, sentences: Sentences, gold: list[list[Label]], asked: Asked
) -> Evidence:
    decoded = model.decode_batches(ScoredSentences.best_labellings, sentences, None, asked.executor)
    predicted = list(chain(*decoded))
    find_lowest = partial(model.list_lowest, sentences, asked.executor)
    loss = asked.loss
    if isinstance(loss, losses.Costs):
        loss = loss._by_name(model.chain.label_states.labels)
    by_token = _measure_labels(loss, gold, predicted)
    if not model.finds_spans:
        is_right = [ours == theirs for ours, theirs in zip(predicted, gold, strict=True)]
        return Evidence("sentence", by_token, Outputs.one_each("sentence", find_lowest(), is_right))
    written = [list(map(str, own)) for own in gold]
    evidence = _judge_spans(
        "sentence",
        [[Span(start, end, kind) for kind, start, end in chunks_of(tags)] for tags in written],
        lambda threshold: model.list_chunks(sentences, threshold, asked.executor),
        find_lowest,
        asked,
    )
    # By default, training takes Hamming loss where chunks cover most tokens, and otherwise F1.
    is_sparse = 2 * sum(tags.count("O") for tags in written) > sum(map(len, written))
    is_by_span = is_sparse if asked.loss is None else isinstance(asked.loss, losses.ChunkF)
    measures = [*evidence.measures, *by_token] if is_by_span else [*by_token, *evidence.measures]
    return evidence._replace(measures=measures)
