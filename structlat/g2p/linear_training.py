"""Training G2P's linear model, and calibrating its probabilities."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from structlat import losses
from structlat.errors import note
from structlat.g2p import defaults
from structlat.g2p.alphabet import Spellings, modifiers_of
from structlat.g2p.defaults import LIST_SIZE, Beam, beam_for_k_best
from structlat.g2p.inputs import is_small, report_skipped, scoring_loss, structure_of
from structlat.g2p.model import TransducerModel
from structlat.g2p.options import G2POptions, decoding_for
from structlat.g2p.probabilities import ListCalibration
from structlat.g2p.pronouncing import G2PModel
from structlat.g2p.pruning import PrunableG2P, with_shared_weights_for
from structlat.g2p.sizing import Sizing
from structlat.g2p.structure import ScoredWords, Transducer, with_beam
from structlat.g2p.templates import letter_templates, template_array
from structlat.g2p.weight_choice import compact_model, extend_model, find_ngram_paths
from structlat.io.lexicons.lexicon import Lexicon, entries_of
from structlat.learn.folds import sample_examples
from structlat.learn.planning import plan_stages
from structlat.learn.surrogates import surrogate_named
from structlat.learn.training import Run, calibrate, train, train_for_pruning
from structlat.learn.training_set import InMemory
from structlat.parallel import index_blocks, thread_map
from structlat.ragged import Bools, Floats, Ints
from structlat.values.stage import Stage
from structlat.values.trained import Trained

_Beams = tuple[Beam, float]  # the training beam, and the prediction beam's margin


def train_linear(
    options: G2POptions, lexicon: Lexicon, dev: Lexicon | None, start: G2PModel | None
) -> Trained[G2PModel]:
    tuned = _tuning_for(lexicon)
    stages = plan_stages(options, tuned.stages, stacks=options.effort == "high")
    initial = start.transducer if start else _blank_model(lexicon)
    training = _LinearTraining(options, lexicon, dev, initial, stages, _beams_for(tuned, stages))
    trained, model, paths = training.train(training.blank), training.blank.transducer, None
    if not is_small(lexicon) and start is None:  # the n-grams are many, and all of this lexicon
        with thread_map(options.jobs) as mapper:
            paths = find_ngram_paths(model, training.spellings, training.alignment, mapper)
    model = compact_model(model, trained.model.weights, tuned.negligible, paths)
    return replace(trained, model=replace(trained.model, transducer=model))


def train_to_size(
    options: G2POptions,
    lexicon: Lexicon,
    dev: Lexicon | None,
    start: G2PModel | None,
    plan_sizing: Callable[[G2PModel], Sizing],
    size: int,
) -> Trained[G2PModel]:
    """Train and prune to a file of `size` bytes. `plan_sizing` is given the untrained model."""
    tuned = _tuning_for(lexicon)
    # AdaGrad's first steps would be too large without the counts that this stage gathers.
    stages = [*([] if options.stages else [tuned.pruning]), *plan_stages(options, tuned.pruned)]
    initial = with_shared_weights_for(start.transducer if start else _blank_model(lexicon), size)
    training = _LinearTraining(options, lexicon, dev, initial, stages, _pruned_beams(tuned, stages))
    sizing = plan_sizing(training.blank)
    with thread_map(options.jobs) as mapper:
        whole = PrunableG2P.of(sizing.blank, training.spellings, training.alignment, mapper)
    pruned = sizing.prune(training.retrain(training.retrain(whole)), training.retrain)
    trained = training.train(pruned.g2p)
    return sizing.finish(replace(pruned, g2p=trained.model), trained)


def _tuning_for(lexicon: Lexicon) -> defaults.Tuning:
    return defaults.SMALL if is_small(lexicon) else defaults.LARGE


def _blank_model(lexicon: Lexicon) -> TransducerModel:
    phones = set(chain.from_iterable(chain.from_iterable(lexicon.values())))
    templates = letter_templates(is_small(lexicon), any(map(modifiers_of, phones)))
    return TransducerModel(template_array(templates))


class _LinearTraining:
    """An aligned lexicon, and the plan for training any model that has its readings."""

    def __init__(
        self,
        options: G2POptions,
        lexicon: Lexicon,
        dev: Lexicon | None,
        start: TransducerModel,
        stages: list[Stage],
        beams: _Beams,
    ) -> None:
        self._options, self._dev, self._stages = options, dev, stages
        self._is_small, self._tuned = is_small(lexicon), _tuning_for(lexicon)
        self._beam, margin = beams
        loss = defaults.LOSSES.resolve(options.loss)
        model, self.spellings, self.alignment = _extend(start, lexicon, options.jobs)
        self.blank = G2PModel(model, margin, len(self.spellings.spans) - 1)
        self._data = structure_of(model, lexicon, loss, self._beam)

    def _examples(self, g2p: G2PModel, beam: Beam) -> InMemory:
        model, how = g2p.transducer, decoding_for(self._options)
        data = replace(self._data, machine=model.machine, dimension=len(model.weights))
        data = replace(data, beam=how.unless_exact(beam))
        prediction_beam = how.prediction_beam(g2p.beam_margin)
        for_scoring = replace(data, beam=prediction_beam, keep_references=False)
        if isinstance(data.loss, losses.Hamming):
            for_scoring = replace(for_scoring, loss=losses.Edit())
            data = replace(data, alignment=np.maximum(self.alignment, 0))
        batch_size = int(np.clip(data.size // 100, 1, 128 if self._is_small else 256))
        return InMemory(data, model.weights, batch_size, self._is_small, for_scoring)

    def retrain(self, candidate: PrunableG2P) -> PrunableG2P:
        examples = self._examples(candidate.g2p, self._tuned.training_beam)
        stage = self._tuned.pruning
        weights = train_for_pruning(self._options, self._stages, examples, bool(self._dev), stage)
        return candidate.with_weights(weights)

    def train(self, g2p: G2PModel) -> Trained[G2PModel]:
        options, model, dev = self._options, g2p.transducer, self._dev
        dev_data = held_out_structure(options, model, dev, g2p.beam_margin) if dev else None
        run = train(options, self._stages, self._examples(g2p, self._beam), dev_data)
        run, calibration = calibrate(run, partial(_fit_calibration, options))
        g2p = replace(g2p, transducer=replace(model, weights=run.weights), calibration=calibration)
        return Trained(g2p, run.history, run.interrupted)


def held_out_structure(
    options: G2POptions, model: TransducerModel, lexicon: Lexicon, margin: float
) -> Transducer:
    """Return words whose best answers are just what the model would predict."""
    beam = decoding_for(options).prediction_beam(margin)
    data = structure_of(model, lexicon, scoring_loss(options.loss), beam)
    return replace(data, keep_references=False)


def _beams_for(tuned: defaults.Tuning, stages: list[Stage]) -> _Beams:
    """AROW holds scores to the scale of the loss, as tiny steps do. Others need wide beams."""
    if all(s.optimiser == "arow" or surrogate_named(s.surrogate).high_variance for s in stages):
        return tuned.training_beam, tuned.prediction_margin * max(s.loss_scale for s in stages)
    return defaults.WIDE_TRAINING_BEAM, defaults.WIDE_PREDICTION_MARGIN


def _pruned_beams(tuned: defaults.Tuning, stages: list[Stage]) -> _Beams:
    if tuned is defaults.SMALL:
        return _beams_for(tuned, stages)
    last = stages[-1]
    scale = last.loss_scale if surrogate_named(last.surrogate).has_margin else 2.0
    return defaults.PRUNED_TRAINING_BEAM, defaults.PRUNED_PREDICTION_MARGIN * scale


def _extend(
    start: TransducerModel, lexicon: Lexicon, jobs: int
) -> tuple[TransducerModel, Spellings, Ints]:
    """Call `extend_model`, and warn of the entries that found no room."""
    note(f"Aligning {len(lexicon):,} words.")
    entries = entries_of(lexicon)
    words, pronunciations = zip(*entries, strict=True)
    with thread_map(jobs) as mapper:
        model, spellings, alignment = extend_model(start, words, pronunciations, mapper)
    if alignment.min() < 0:
        lost = [entries[i] for i in np.unique(spellings.letters.row_indices()[alignment < 0])]
        report_skipped(lost, "a letter of theirs has too many readings")
    return model, spellings, alignment


def _fit_calibration(options: G2POptions, run: Run) -> ListCalibration | None:
    if run.dev is None:
        return None
    dev, weights = run.dev
    sample = sample_examples(dev, defaults.CALIBRATION_WORDS, options.seed)
    widened = with_beam(sample, beam_for_k_best(LIST_SIZE))

    def judge(block: Ints) -> list[tuple[Floats, Bools]]:
        scored = widened.score(block, weights)
        assert isinstance(scored, ScoredWords)
        lists = scored.k_best(LIST_SIZE)
        scores = (candidates.scores for candidates in lists)
        return list(zip(scores, scored.are_references(lists), strict=True))

    with thread_map(options.jobs) as mapper:
        words = list(chain.from_iterable(mapper(judge, index_blocks(widened.size, 64))))
    return ListCalibration.fitted([w[0] for w in words], [w[1] for w in words])
