"""Training G2P's linear model, and calibrating its probabilities."""

from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from structlat import losses
from structlat.errors import note
from structlat.g2p import defaults
from structlat.g2p.defaults import LIST_SIZE, PREDICTION_WIDTH, Beam, beam_for_k_best
from structlat.g2p.inputs import is_small, report_skipped, scoring_loss, structure_of
from structlat.g2p.model import TransducerModel
from structlat.g2p.options import G2POptions, decoding_for
from structlat.g2p.probabilities import ListCalibration
from structlat.g2p.pronouncing import G2PModel
from structlat.g2p.structure import ScoredWords, Transducer, with_beam
from structlat.g2p.templates import letter_templates, template_array
from structlat.g2p.weight_choice import compact_model, extend_model, find_ngram_paths
from structlat.io.lexicons.lexicon import Lexicon, entries_of
from structlat.learn.folds import sample_examples
from structlat.learn.planning import plan_stages
from structlat.learn.surrogates import surrogate_named
from structlat.learn.training import Run, calibrate, train
from structlat.learn.training_set import InMemory
from structlat.parallel import index_blocks, thread_map
from structlat.ragged import Bools, Floats, Ints
from structlat.values.stage import Stage
from structlat.values.trained import Trained


def train_linear(
    options: G2POptions, lexicon: Lexicon, dev: Lexicon | None, start: G2PModel | None
) -> Trained[G2PModel]:
    loss, small = defaults.LOSSES.resolve(options.loss), is_small(lexicon)
    tuned, how = defaults.SMALL if small else defaults.LARGE, decoding_for(options)
    stages = plan_stages(options, tuned.stages, stacks=options.effort == "high")
    training_beam, margin = _choose_beams(stages, tuned)

    model = start.transducer if start else TransducerModel(template_array(letter_templates(small)))
    model, alignment = _extend(model, lexicon, options.jobs)
    data = structure_of(model, lexicon, loss, how.unless_exact(training_beam))
    prediction_beam = how.unless_exact(Beam(margin, PREDICTION_WIDTH))
    for_scoring = replace(data, beam=prediction_beam, keep_references=False)
    if isinstance(loss, losses.Hamming):
        for_scoring = replace(for_scoring, loss=losses.Edit())
        data = replace(data, alignment=np.maximum(alignment, 0))
    batch_size = int(np.clip(data.size // 100, 1, 128))
    examples = InMemory(data, model.weights, batch_size, small, for_scoring)
    dev_data = held_out_structure(options, model, dev, margin) if dev else None
    run = train(options, stages, examples, dev_data)
    run, calibration = calibrate(run, partial(_fit_calibration, options))

    paths, entries = None, entries_of(lexicon)
    if not small and start is None:  # where the n-grams are many, and all of this lexicon
        with thread_map(options.jobs) as mapper:
            paths = find_ngram_paths(model, [word for word, _ in entries], alignment, mapper)
    model = compact_model(model, run.weights, tuned.negligible, paths)
    return Trained(G2PModel(model, margin, len(entries), calibration), run.history, run.interrupted)


def held_out_structure(
    options: G2POptions, model: TransducerModel, lexicon: Lexicon, margin: float
) -> Transducer:
    """Return words whose best answers are just what the model would predict."""
    beam = decoding_for(options).unless_exact(Beam(margin, PREDICTION_WIDTH))
    data = structure_of(model, lexicon, scoring_loss(options.loss), beam)
    return replace(data, keep_references=False)


def _choose_beams(stages: list[Stage], tuned: defaults.Tuning) -> tuple[Beam, float]:
    """Return the beam for training, and the margin of the beam for prediction."""
    # AROW holds scores to the scale of the loss, and tiny steps keep them there. Other
    # optimisers spread them wider.
    if all(s.optimiser == "arow" or surrogate_named(s.surrogate).high_variance for s in stages):
        return tuned.training_beam, tuned.prediction_margin * max(s.loss_scale for s in stages)
    return defaults.WIDE_TRAINING_BEAM, 10.0


def _extend(start: TransducerModel, lexicon: Lexicon, jobs: int) -> tuple[TransducerModel, Ints]:
    """Call `extend_model`, and warn of the entries that found no room."""
    note(f"Aligning {len(lexicon):,} words.")
    entries = entries_of(lexicon)
    words, pronunciations = zip(*entries, strict=True)
    with thread_map(jobs) as mapper:
        model, alignment = extend_model(start, words, pronunciations, mapper)
    if alignment.min() < 0:
        entry_of_letter = model.alphabet.encode_words(words).letters.row_indices()
        lost = [entries[i] for i in np.unique(entry_of_letter[alignment < 0])]
        report_skipped(lost, "a letter of theirs has too many readings")
    return model, alignment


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
