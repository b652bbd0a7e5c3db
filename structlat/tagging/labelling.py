"""A trained tagger as a value. It labels tokens and raw text, and it saves itself."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Self, TypeVar

import numpy as np

from structlat.chunk_tags import are_chunk_tags
from structlat.errors import StructlatError
from structlat.executor import Executor
from structlat.io.models.model_file import Contents, require
from structlat.io.spans.documents import Span
from structlat.io.tags.sentences import Sentences
from structlat.parallel import even_slices
from structlat.ragged import Array, Floats
from structlat.tagging.chunk_finding import ChunkFinder, FlatChunks, NestedChunks, Nesting
from structlat.tagging.confidence import SpanCalibration
from structlat.tagging.features.combined_encoder import find_features, relocate_network
from structlat.tagging.features.template_encoder import TemplateEncoder
from structlat.tagging.model import ChainModel
from structlat.tagging.options import TaggerOptions
from structlat.tagging.partial_labels import Reference
from structlat.tagging.raw_text.span_finder import SpanFinder
from structlat.tagging.raw_text.tokenizer import Tokenizer
from structlat.tagging.structure import ScoredSentences

Result = TypeVar("Result")

_PREDICTION_BATCH = 1 << 15  # tokens


@dataclass(frozen=True)
class TaggerModel:
    chain: ChainModel
    temperature: float = 1.0  # divides the scores, for the probabilities of labels
    span_calibration: SpanCalibration | None = None
    tokenizer: Tokenizer | None = None  # only if the model was trained on raw text
    # For nested spans, `chain` tags the outermost, and these the others.
    inner: tuple[ChainModel, ...] = ()
    nesting: Nesting | None = None

    @property
    def weights(self) -> Floats:
        return self.chain.weights

    def with_weights(self, weights: Floats) -> Self:
        return replace(self, chain=replace(self.chain, weights=weights))

    @property
    def layers(self) -> list[ChainModel]:
        return [self.chain, *self.inner]

    def with_network(self, options: TaggerOptions) -> Self:
        """Return a model that finds and runs any pretrained network of its own as these say."""
        where = options.encoder, options.encoder_cache, options.device
        chain, *inner = (
            replace(c, encoder=relocate_network(c.encoder, *where)) for c in self.layers
        )
        return replace(self, chain=chain, inner=tuple(inner))

    def decode_batches(
        self,
        decode: Callable[[ScoredSentences], Result],
        sentences: Sentences,
        fixed: list[list[Reference]] | None,
        executor: Executor,
    ) -> Iterator[Result]:
        """Score the sentences a batch at a time, and yield what `decode` makes of each batch."""

        def decode_batch(batch: tuple[Sentences, list[list[Reference]] | None]) -> Result:
            scored = self.chain.score(batch[0])
            scored.fix_labels(batch[1] or [])
            return decode(scored)

        cuts = even_slices(sentences.spans, _PREDICTION_BATCH)
        return executor.map(decode_batch, ((sentences[cut], fixed and fixed[cut]) for cut in cuts))

    def text_tokenizer(self) -> Tokenizer:
        words = find_features(self.chain.encoder, TemplateEncoder)
        if words is None or self.chain.encoder.columns != 1:
            raise StructlatError(
                "this model needs more than each token's word, and so cannot read raw text"
            )
        return self.tokenizer or words.tokenizer

    @property
    def finds_spans(self) -> bool:
        return are_chunk_tags(self.chain.label_states.labels)

    def check_finds_spans(self) -> None:
        if not self.finds_spans:
            raise StructlatError("this model finds no spans: its labels are not tags such as B-PER")

    @property
    def flat_chunks(self) -> FlatChunks:
        return FlatChunks(self.chain, self.span_calibration or SpanCalibration(self.temperature))

    @property
    def _chunk_finder(self) -> ChunkFinder:
        return NestedChunks(self.layers, self.nesting) if self.nesting else self.flat_chunks

    def span_finder(self, threshold: float | None = None) -> SpanFinder:
        tokenizer = self.text_tokenizer()
        self.check_finds_spans()
        return SpanFinder(self._chunk_finder, tokenizer, threshold)

    def list_chunks(
        self, sentences: Sentences, threshold: float | None, executor: Executor
    ) -> list[list[Span]]:
        """Return each sentence's chunks as spans whose offsets count its tokens."""
        finder = self._chunk_finder

        def list_batch(batch: Sentences) -> list[list[Span]]:
            chunks, confidences = finder.find_chunks(batch, threshold)
            names, firsts = finder.types, batch.spans.tolist()
            spans: list[list[Span]] = [[] for _ in firsts[1:]]
            numbers = batch.spans.searchsorted(chunks[:, 0], "right") - 1
            rows = zip(numbers.tolist(), chunks.tolist(), confidences.tolist(), strict=True)
            for n, (start, end, kind), sure in rows:
                spans[n].append(Span(start - firsts[n], end - firsts[n], names[kind], "", sure))
            return spans

        return _map_batches(list_batch, sentences, executor)

    def list_lowest(self, sentences: Sentences, executor: Executor) -> list[float]:
        """Return each sentence's probability of the likeliest label at its most doubtful token."""

        def list_batch(batch: Sentences) -> list[float]:
            lowest, owners = np.ones(len(batch)), np.arange(len(batch)).repeat(batch.lengths)
            np.minimum.at(lowest, owners, self._chunk_finder.token_confidences(batch))
            return lowest.round(4).tolist()

        return _map_batches(list_batch, sentences, executor)

    def to_contents(self) -> Contents:
        chain, (header, arrays) = self.chain, self.chain.to_contents()
        header |= {
            "summary": {
                "input": chain.encoder.kind,
                "labels": len(chain.label_states.labels),
                "states": chain.layout.states,
                "scheme": chain.label_states.scheme,
                "attributes": chain.encoder.size,
                "weights": len(arrays["weights"]),
            },
            "temperature": self.temperature,
            "span_calibration": self.span_calibration,
            "tokenizer": self.tokenizer and asdict(self.tokenizer),
        }
        if self.nesting:
            header["summary"]["layers"] = len(self.layers)
            header |= {"nesting": self.nesting._asdict(), "inner": []}
        for number, (own_header, own) in enumerate(layer.to_contents() for layer in self.inner):
            header["inner"].append(own_header)
            # What the layers share, such as a table of vectors, is written once.
            arrays |= {
                f"inner{number}/{name}": array
                for name, array in own.items()
                if not (name in arrays and np.array_equal(array, arrays[name]))
            }
        return Contents(header, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        header, calibration = contents.header, None
        if numbers := header["span_calibration"]:
            calibration = SpanCalibration(*map(float, numbers))
            require(np.isfinite(calibration).all() and calibration.temperature > 0, "calibration")
        tokenizer = Tokenizer.from_patterns(**header["tokenizer"]) if header["tokenizer"] else None
        chain = ChainModel.from_contents(contents)
        model = cls(chain, float(header["temperature"]), calibration, tokenizer)
        if "nesting" not in header:
            return model
        inner = tuple(
            ChainModel.from_contents(Contents(own, _arrays_of_layer(contents, number)))
            for number, own in enumerate(header["inner"])
        )
        return replace(
            model, inner=inner, nesting=Nesting.from_dict(header["nesting"], [chain, *inner])
        )


def _arrays_of_layer(contents: Contents, number: int) -> dict[str, Array]:
    prefix, arrays = f"inner{number}/", contents.arrays
    return arrays | {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}


def _map_batches(
    work: Callable[[Sentences], list[Result]], sentences: Sentences, executor: Executor
) -> list[Result]:
    batches = (sentences[cut] for cut in even_slices(sentences.spans, _PREDICTION_BATCH))
    return [result for results in executor.map(work, batches) for result in results]
