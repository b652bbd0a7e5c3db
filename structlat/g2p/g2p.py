"""Grapheme-to-phoneme conversion."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeVar

import numpy as np

from structlat import losses
from structlat.arguments import as_list, check_choice, check_count
from structlat.cluster import parallel_map
from structlat.errors import note, warn
from structlat.g2p import defaults
from structlat.g2p.alphabet import letters_of
from structlat.g2p.defaults import EXACT, PREDICTION_WIDTH, REFERENCES_ONLY, Beam
from structlat.g2p.inputs import learnable, report_skipped, structure_of
from structlat.g2p.model import TransducerModel
from structlat.g2p.stacking_terms import scale_terms
from structlat.g2p.structure import ScoredWords, Transducer, no_references
from structlat.io.lexicon import Lexicon, entries_of
from structlat.io.lexicon_forms import (
    LexiconLike,
    Pronunciation,
    Pronunciations,
    as_lexicon,
    as_phones,
    as_words,
    check_paired,
)
from structlat.io.model_file import Contents
from structlat.io.text import PathLike
from structlat.kernels.lattice import MAX_REFERENCES
from structlat.learn.certifiable import Certifiable, check_countable
from structlat.learn.estimator import interruptible
from structlat.learn.loading import initial_model
from structlat.learn.predictions import Predictions
from structlat.learn.stacking import Stackable, StackingPlan
from structlat.learn.stage import Stage
from structlat.learn.surrogates import surrogate_named
from structlat.learn.training_set import InMemory
from structlat.limits import MAX_K_BEST
from structlat.metrics.edits import compare_each, pronunciation_rates
from structlat.parallel import index_blocks, slices, thread_map
from structlat.ragged import Array, Ragged
from structlat.search import paths

Result = TypeVar("Result")
Words = LexiconLike | Iterable[str]  # a lexicon, or words whose pronunciations come beside them
Example = tuple[str, list[list[str]]]  # a word and its pronunciations
AlignedWord = list[tuple[str, list[str]]]  # each character with its phones
References = list[list[list[str]]]  # for each word, its pronunciations


@dataclass(kw_only=True, eq=False)
class G2P(Certifiable[Words, Iterable[Pronunciations], Example], Stackable):
    """Learns pronunciations from a lexicon. See docs/g2p.md.

    Each letter emits a reading of zero or more phones, and which letter emits which is latent.

    Args:
        loss: "edit" (the default); "hamming", for letters whose reading differs from that of a
            first alignment; an object of `structlat.losses`; or a function of (reference,
            prediction).
        search: "beam", or "exact" for the lattice of all paths.

    It also takes the options of every task, which docs/training.md lists.

    Example:
        >>> G2P().fit({"cat": "K AE T", "tack": "T AE K", "act": "AE K T"}).predict(["tat"])
        [['T', 'AE', 'T']]
    """

    loss: str | losses.Loss[Hashable] | losses.LossFunction | None = None
    search: str = "beam"

    task = "g2p"
    _EXAMPLE_NAME = "word"

    # Training.

    @interruptible
    def fit(
        self,
        words: Words,
        pronunciations: Iterable[Pronunciations] | None = None,
        *,
        dev: LexiconLike | None = None,
        init: "G2P | PathLike | None" = None,
    ) -> Self:
        """Train.

        Args:
            words: A list of words; or, without `pronunciations`, a lexicon: a path, a list of
                (word, pronunciation), or a dict from a word to one pronunciation or to a list of
                lists of phones.
            pronunciations: For each word, a list of phones, or a string with spaces between them.
            dev: A lexicon that chooses when to stop. By default, part of the data.
            init: A G2P or its path, to continue from. It is left as it is.

        Returns:
            This estimator.
        """
        loss = defaults.LOSSES.resolve(self.loss)
        lexicon = learnable(as_lexicon(words, pronunciations))
        dev_lexicon = None if dev is None else as_lexicon(dev)
        is_small = sum(map(len, lexicon)) < defaults.SMALL_LEXICON
        stacks = self._stacks(by_default=False)
        stages = self._plan_stages(defaults.SMALL_STAGES if is_small else defaults.STAGES, stacks)
        training_beam, self._beam_margin = self._beams_for(stages, is_small)
        start = TransducerModel() if init is None else initial_model(init, type(self))._model

        model, alignment = self._extend(start, lexicon)
        data = structure_of(model, lexicon, loss, training_beam)
        for_scoring = replace(data, beam=self._prediction_beam(), keep_references=False)
        if isinstance(loss, losses.Hamming):
            for_scoring = replace(for_scoring, loss=losses.Edit())
            data = replace(data, alignment=np.maximum(alignment, 0))
        batch_size = int(np.clip(data.size // 100, 1, 128))
        examples = InMemory(data, model.weights, batch_size, is_small, for_scoring)
        dev_data = self._for_scoring(model, dev_lexicon) if dev_lexicon else None
        weights = self._train(stages, examples, dev_data)
        if stacks:
            plan = StackingPlan(defaults.STACKING, partial(scale_terms, model))
            weights = self._stack(plan, weights, stages, examples, dev_data)
        self._model: TransducerModel = model.compacted(weights)
        self._entry_count = sum(map(len, lexicon.values()))
        return self

    def _beams_for(self, stages: list[Stage], is_small: bool) -> tuple[Beam, float]:
        """The beam for training, and the margin of the beam for prediction."""
        # AROW holds scores to the scale of the loss, and tiny steps keep them there. Other
        # optimisers spread them wider.
        if all(s.optimiser == "arow" or surrogate_named(s.surrogate).high_variance for s in stages):
            margin = (2.0 if is_small else 1.2) * max(stage.loss_scale for stage in stages)
            return self._unless_exact(defaults.TRAINING_BEAM), margin
        return self._unless_exact(defaults.WIDE_TRAINING_BEAM), 10.0

    def _extend(self, start: TransducerModel, lexicon: Lexicon) -> tuple[TransducerModel, Array]:
        """`TransducerModel.extended`, with a warning about the entries that found no room."""
        note(f"Aligning {len(lexicon):,} words.")
        entries = entries_of(lexicon)
        words, pronunciations = zip(*entries, strict=True)
        with thread_map(self.jobs) as mapper:
            model, alignment = start.extended(words, pronunciations, mapper)
        if alignment.min() < 0:
            entry_of_letter = model.alphabet.encode_words(words).letters.row_indices()
            lost = [entries[i] for i in np.unique(entry_of_letter[alignment < 0])]
            report_skipped(lost, "a letter of theirs has too many readings")
        return model, alignment

    def _scoring_loss(self) -> losses.SequenceLoss | losses.Function:
        """The loss on held-out words, which have no first alignment for Hamming loss."""
        loss = defaults.LOSSES.resolve(self.loss)
        return losses.Edit() if isinstance(loss, losses.Hamming) else loss

    def _for_scoring(self, model: TransducerModel, lexicon: Lexicon) -> Transducer:
        data = structure_of(model, lexicon, self._scoring_loss(), self._prediction_beam())
        return replace(data, keep_references=False)

    def _unless_exact(self, beam: Beam) -> Beam:
        check_choice("search", self.search, ("beam", "exact"))
        return EXACT if self.search == "exact" else beam

    def _prediction_beam(self) -> Beam:
        return self._unless_exact(Beam(self._beam_margin, PREDICTION_WIDTH))

    # Prediction.

    def predict(self, words: Iterable[str]) -> list[list[str]]:
        """The best pronunciations.

        Args:
            words: A list of words. A letter that training never saw gives no phones, and is named
                in a warning.

        Returns:
            The phones of each word.
        """
        self._check_fitted()
        phone_names = np.array(self._model.alphabet.phones, object)

        def pronounce(scored: ScoredWords) -> list[list[str]]:
            # Words are read from the end, so reversing the whole batch puts each in order.
            phones, offsets = scored.best_phones()
            return Ragged(phone_names[phones[::-1]], offsets[-1] - offsets[::-1]).lists()[::-1]

        found = self._predict_batches(as_words(words), self._prediction_beam(), pronounce)
        return Predictions(found)

    def predict_nbest(self, words: Iterable[str], k: int) -> list[list[tuple[list[str], float]]]:
        """The k best distinct pronunciations of each of `words`.

        Returns:
            For each word, at most k pairs (phones, score), best first. A score is the model's
            linear score, and not a log-probability.
        """
        check_count("k", k, 1, MAX_K_BEST)
        self._check_fitted()
        words = as_words(words)

        def k_best(scored: ScoredWords, word: int) -> list[tuple[list[str], float]]:
            arcs, scores = paths.k_best(scored.trellis, word, k)
            phones = (sum(self._readings(scored, path), []) for path in arcs)
            return list(zip(phones, scores.tolist(), strict=True))

        def ranked(scored: ScoredWords) -> list[list[tuple[list[str], float]]]:
            return [k_best(scored, word) for word in range(len(scored.spans) - 1)]

        beam = self._unless_exact(Beam(1e9, PREDICTION_WIDTH + 6 * k)) if k <= 100 else EXACT
        found = self._predict_batches(words, beam, ranked)
        if beam != EXACT:  # where the beam held fewer than k, there may be more outside it
            short = [index for index, results in enumerate(found) if len(results) < k]
            again = self._predict_batches([words[index] for index in short], EXACT, ranked)
            for index, results in zip(short, again, strict=True):
                found[index] = results
        return found

    def align(
        self, words: Iterable[str], pronunciations: Iterable[Pronunciation]
    ) -> list[AlignedWord | None]:
        """Say which phones of a known pronunciation each character gives.

        Args:
            words: A list of words.
            pronunciations: One for each word.

        Returns:
            For each word, a list of (character, phones); or None if the readings that the model has
            learned cannot spell its pronunciation.
        """
        self._check_fitted()
        words = as_words(words)
        references = [[as_phones(phones)] for phones in as_list(pronunciations, "pronunciations")]
        check_paired(words, references)

        def force(scored: ScoredWords) -> list[list[list[str]] | None]:
            arcs, scores = paths.best_paths(scored.constrained_trellis)
            return [
                self._readings(scored, path) if score > -np.inf else None
                for path, score in zip(np.split(arcs, scored.spans[1:-1]), scores, strict=True)
            ]

        found = self._predict_batches(words, REFERENCES_ONLY, force, references)
        return [
            None if readings is None else self._by_character(word, readings)
            for word, readings in zip(words, found, strict=True)
        ]

    def evaluate(
        self, words: Words, pronunciations: Iterable[Pronunciations] | None = None
    ) -> dict[str, float]:
        """Score the predictions against a lexicon. The arguments are as for `fit`.

        Returns:
            `wer` and `per` as fractions; the counts `words` and `wrong_words`; and, of phones,
            `errors`, `substitutions`, `deletions`, `insertions` and `reference_length`. Each word
            is compared with the closest of its pronunciations.
        """
        lexicon = as_lexicon(words, pronunciations)
        rows = zip(lexicon.values(), self.predict(lexicon), strict=True)
        return pronunciation_rates(compare_each(rows))

    def score(self, words: Words, pronunciations: Iterable[Pronunciations] | None = None) -> float:
        """Word accuracy, 1 - WER. The arguments are as for `fit`."""
        return 1 - self.evaluate(words, pronunciations)["wer"]

    def _predict_batches(
        self,
        words: list[str],
        beam: Beam,
        decode: Callable[[ScoredWords], Sequence[Result]],
        references: References | None = None,
    ) -> list[Result]:
        model = self._model
        batch_size = 1 if beam == EXACT else 8192 // max(beam.width, PREDICTION_WIDTH)

        def predict_part(
            part: tuple[list[str], References | None],
        ) -> tuple[list[Result], dict[str, str]]:
            words, references = part
            data = Transducer(
                model.machine,
                len(model.weights),
                model.alphabet.encode_words(words),
                no_references(len(words)) if references is None else model.references(references),
                beam=beam,
                keep_references=references is not None,
            )
            results: list[Result] = []
            for batch in index_blocks(data.size, batch_size):
                results += decode(data.score(batch, model.weights))
            return results, data.spellings.unseen

        cuts = slices(len(words), 4 * batch_size)
        parts = ((words[cut], None if references is None else references[cut]) for cut in cuts)
        results: list[Result] = []
        unseen: dict[str, str] = {}
        for found, newly_unseen in parallel_map(predict_part, parts, self.jobs, self.scheduler):
            results += found
            unseen = newly_unseen | unseen
        for letter, word in sorted(unseen.items()):
            name = f"U+{ord(letter):04X} {unicodedata.name(letter, '')}".strip()
            warn(
                f"{letter!r} ({name}), as in {word!r}, was not in the lexicon and gives no phones",
                subject=letter,
            )
        return results

    def _readings(self, scored: ScoredWords, arcs: Array) -> list[list[str]]:
        """The phones of each letter of one path, from the start of the word."""
        phone_names, readings = self._model.alphabet.phones, self._model.readings
        emitted = scored.trellis.output[arcs[:-1][::-1]]  # the last arc is the word's edge
        return [[phone_names[phone] for phone in readings[index][::-1]] for index in emitted]

    def _by_character(self, word: str, readings: list[list[str]]) -> AlignedWord:
        """A character such as é is several letters, and gets all their phones."""
        remaining, aligned = iter(readings), []
        for character in unicodedata.normalize("NFC", word):
            known = filter(self._model.alphabet.knows, letters_of(character))
            aligned.append((character, [phone for _ in known for phone in next(remaining)]))
        return aligned

    # What `Certifiable` needs.

    def _examples(self, inputs: Words, outputs: Iterable[Pronunciations] | None) -> list[Example]:
        lexicon = as_lexicon(inputs, outputs)
        return [(word, variants[:MAX_REFERENCES]) for word, variants in lexicon.items()]

    def _check_measurable(self) -> None:
        check_countable(self._scoring_loss())

    def _fit_prior(self, examples: list[Example], zero: bool) -> None:
        self.fit(examples)
        if zero:
            self._beam_margin = 30.0  # unit noise spreads the scores wide

    def _measurable(self, examples: list[Example], keep_references: bool) -> Transducer:
        if not keep_references:
            return self._for_scoring(self._model, dict(examples))
        # Wider, to hold the rivals that a loss could lift to the top.
        beam = self._unless_exact(Beam(self._beam_margin + 4, 2 * PREDICTION_WIDTH))
        return structure_of(self._model, dict(examples), self._scoring_loss(), beam)

    def _loss_in_words(self) -> str:
        loss = self._scoring_loss()
        assert isinstance(loss, losses.SequenceLoss)
        units = loss._UNITS
        return f"its {units} to the closest reference, over the shortest one's phones, capped at 1"

    def _get_weights(self) -> Array:
        return self._model.weights

    def _set_weights(self, weights: Array) -> None:
        self._model = replace(self._model, weights=weights.astype(np.float16).astype(np.float32))

    # Model files.

    def _export(self) -> Contents:
        model = self._model
        header, arrays = model.to_contents()
        summary = {
            "entries": self._entry_count,
            "letters": len(model.alphabet.letters) - 1,
            "phones": len(model.alphabet.phones),
            "chunks": len(model.readings),
            "weights": len(model.weights),
        }
        return Contents({"summary": summary, "margin": self._beam_margin, **header}, arrays)

    def _import(self, contents: Contents) -> None:
        self._model = TransducerModel.from_contents(contents)
        self._beam_margin = abs(float(contents.header["margin"]))
        self._entry_count = contents.header["summary"]["entries"]
