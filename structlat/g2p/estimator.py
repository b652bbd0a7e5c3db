"""Grapheme-to-phoneme conversion."""

import copy
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Self

import numpy as np

from structlat import losses
from structlat.arguments import check_choice, check_count
from structlat.errors import StructlatError, collected_warnings, note, warn
from structlat.g2p import defaults
from structlat.g2p.defaults import LIST_SIZE, PREDICTION_WIDTH, Beam, beam_for_k_best
from structlat.g2p.high_effort import HighEffort
from structlat.g2p.inputs import folds_of, is_small, learnable, report_skipped, structure_of
from structlat.g2p.model import TransducerModel
from structlat.g2p.probabilities import Calibration
from structlat.g2p.rescoring import Rescorer
from structlat.g2p.stacking_terms import scale_terms
from structlat.g2p.structure import ScoredWords, Transducer, with_beam
from structlat.g2p.templates import default_templates, template_array
from structlat.g2p.trained import JudgedEntry, TrainedG2P, Words
from structlat.io.lexicons.lexicon import Lexicon, entries_of
from structlat.io.lexicons.lexicon_forms import LexiconLike, Pronunciations, as_lexicon
from structlat.io.models.model_file import Contents, require
from structlat.io.text import PathLike
from structlat.kernels.lattice import MAX_REFERENCES
from structlat.learn.certifiable import Certifiable, check_countable
from structlat.learn.estimator import interruptible
from structlat.learn.loading import initial_model
from structlat.learn.stacking import StackingPlan
from structlat.learn.stage import Stage
from structlat.learn.surrogates import surrogate_named
from structlat.learn.training_set import InMemory
from structlat.parallel import index_blocks, thread_map
from structlat.ragged import Array
from structlat.search.structure import Structure

Example = tuple[str, list[list[str]]]  # a word and its pronunciations


@dataclass(kw_only=True, eq=False)
class G2P(Certifiable[Words, Iterable[Pronunciations], Example], HighEffort):
    """Learns pronunciations from a lexicon. See docs/g2p.md.

    Each letter emits a reading of zero or more phones, and which letter emits which is latent.

    Args:
        loss: "edit" (the default); "hamming", for letters whose reading differs from that of a
            first alignment; an object of `structlat.losses`; or a function of (reference,
            prediction).
        effort: "normal"; or "high", to have two small networks rescore the best candidates. That
            is more accurate and far slower, and training it needs the `torch` extra.
        search: "beam", or "exact" for the lattice of all paths.

    It also takes the options of every task, which docs/training.md lists.

    Example:
        >>> G2P().fit({"cat": "K AE T", "tack": "T AE K", "act": "AE K T"}).predict(["tat"])
        [['T', 'AE', 'T']]
    """

    loss: str | losses.Loss[Hashable] | losses.LossFunction | None = None
    effort: str = "normal"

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
        check_choice("effort", self.effort, defaults.EFFORTS)
        lexicon = learnable(as_lexicon(words, pronunciations))
        dev_lexicon = None if dev is None else as_lexicon(dev)
        start = None if init is None else copy.copy(initial_model(init, type(self)))
        if self.effort == "high":
            self._fit_with_networks(lexicon, dev_lexicon, start)
            return self
        if start and start._rescorer:
            warn("left out the initial model's networks, which only high effort continues")
        self._fit_linear(lexicon, dev_lexicon, start, self._stacks(by_default=False))
        return self

    def _fit_linear(
        self, lexicon: Lexicon, dev: Lexicon | None, start: TrainedG2P | None, stacks: bool
    ) -> None:
        loss, small = defaults.LOSSES.resolve(self.loss), is_small(lexicon)
        tuned = defaults.SMALL if small else defaults.LARGE
        stages = self._plan_stages(tuned.stages, stacks or self.effort == "high")
        training_beam, self._beam_margin = self._beams_for(stages, tuned)
        self._calibration = None

        model = start._model if start else TransducerModel(template_array(default_templates(small)))
        model, alignment = self._extend(model, lexicon)
        data = structure_of(model, lexicon, loss, training_beam)
        for_scoring = replace(data, beam=self._prediction_beam(), keep_references=False)
        if isinstance(loss, losses.Hamming):
            for_scoring = replace(for_scoring, loss=losses.Edit())
            data = replace(data, alignment=np.maximum(alignment, 0))
        batch_size = int(np.clip(data.size // 100, 1, 128))
        examples = InMemory(data, model.weights, batch_size, small, for_scoring)
        dev_data = self._for_scoring(model, dev) if dev else None
        weights = self._train(stages, examples, dev_data)
        if stacks:
            plan = StackingPlan(defaults.STACKING, partial(scale_terms, model))
            weights = self._stack(plan, weights, stages, examples, dev_data)
        paths = None
        if not small and start is None:  # where the n-grams are many, and all of this lexicon
            words = [word for word, _ in entries_of(lexicon)]
            with thread_map(self.jobs) as mapper:
                paths = model.ngram_paths(words, alignment, mapper)
        self._model, self._rescorer = model.compacted(weights, tuned.negligible, paths), None
        self._entry_count = sum(map(len, lexicon.values()))

    def _beams_for(self, stages: list[Stage], tuned: defaults.Tuning) -> tuple[Beam, float]:
        """The beam for training, and the margin of the beam for prediction."""
        # AROW holds scores to the scale of the loss, and tiny steps keep them there. Other
        # optimisers spread them wider.
        if all(s.optimiser == "arow" or surrogate_named(s.surrogate).high_variance for s in stages):
            margin = tuned.prediction_margin * max(stage.loss_scale for stage in stages)
            return self._unless_exact(tuned.training_beam), margin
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

    def _calibrate(self, dev: Structure, weights: Array) -> None:
        sample = self._sample(dev, defaults.CALIBRATION_WORDS)
        widened = with_beam(sample, beam_for_k_best(LIST_SIZE))

        def judged(block: Array) -> list[tuple[Array, Array]]:
            scored = widened.score(block, weights)
            assert isinstance(scored, ScoredWords)
            lists = scored.k_best(LIST_SIZE)
            scores = (candidates.scores for candidates in lists)
            return list(zip(scores, scored.are_references(lists), strict=True))

        with thread_map(self.jobs) as mapper:
            words = list(chain.from_iterable(mapper(judged, index_blocks(widened.size, 64))))
        self._calibration = Calibration.fitted([w[0] for w in words], [w[1] for w in words])

    def proofread(self, lexicon: LexiconLike, count: int) -> list[JudgedEntry]:
        """As `least_likely`, where each quarter of the lexicon is judged by a model of the rest.

        Those models have this estimator's parameters. It needs no training, and is left as it is.
        """
        check_count("count", count)
        whole, judged = learnable(as_lexicon(lexicon)), []
        if len(whole) < defaults.PROOFREADING_FOLDS:
            raise StructlatError(f"proofreading needs {defaults.PROOFREADING_FOLDS} words or more")
        member = copy.copy(self).set_params(checkpoint=None)
        folds = folds_of(whole, defaults.PROOFREADING_FOLDS, self.seed)
        for number, (rest, fold) in enumerate(folds, 1):
            note(f"Training without fold {number} of {defaults.PROOFREADING_FOLDS}.")
            member.fit(rest)
            with collected_warnings():  # of letters that only these words have
                judged += member.least_likely(fold, count)
        return sorted(judged, key=lambda entry: entry[2])[:count]

    # What `Certifiable` needs.

    def _examples(self, inputs: Words, outputs: Iterable[Pronunciations] | None) -> list[Example]:
        lexicon = as_lexicon(inputs, outputs)
        return [(word, variants[:MAX_REFERENCES]) for word, variants in lexicon.items()]

    def _check_measurable(self) -> None:
        if self.effort == "high":
            raise StructlatError(
                "certificates and `losses` are for the linear model of normal effort"
            )
        check_countable(self._scoring_loss())

    def _fit_prior(self, examples: list[Example], zero: bool) -> None:
        self.fit(examples)
        if zero:
            self._beam_margin = 30.0  # unit noise spreads the scores wide
            self._calibration = None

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
        header |= {"summary": summary, "margin": self._beam_margin}
        if self._calibration:
            header["calibration"] = self._calibration
        if self._rescorer:
            rescorer_header, networks = self._rescorer.to_contents()
            header, arrays = header | rescorer_header, arrays | networks
        return Contents(header, arrays)

    def _import(self, contents: Contents) -> None:
        self._model = TransducerModel.from_contents(contents)
        self._beam_margin = abs(float(contents.header["margin"]))
        self._entry_count = contents.header["summary"]["entries"]
        if numbers := contents.header.get("calibration"):
            self._calibration = Calibration(*map(float, numbers))
            require(np.isfinite(numbers).all() and min(numbers[0], numbers[-1]) > 0, "calibration")
        if "rescorer" in contents.header:
            self._rescorer = Rescorer.from_contents(contents, self._model)
