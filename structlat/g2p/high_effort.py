"""Training at high effort: the linear model, two networks, and the stage that combines them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from structlat.errors import StructlatError, collected_warnings, warn
from structlat.extras import optional
from structlat.g2p import defaults
from structlat.g2p.defaults import LIST_SIZE
from structlat.g2p.inputs import (
    cross_fit_words,
    deal_words,
    is_small,
    judge_of,
    scoring_loss,
    select_words,
)
from structlat.g2p.linear_training import train_linear
from structlat.g2p.network import allowed_readings
from structlat.g2p.options import G2POptions, decoding_for
from structlat.g2p.probabilities import ListCalibration
from structlat.g2p.pronouncing import G2PModel
from structlat.g2p.rescoring import Rescorer
from structlat.io.lexicons.lexicon import Lexicon, entries_of
from structlat.learn.stack import Adjustable, Fold, Term
from structlat.learn.stacking import FEWEST_DEV_ERRORS, FEWEST_TO_FOLD, fit_terms
from structlat.learn.training import Run
from structlat.search.enumerated import Enumerated
from structlat.values.options import wants_stacking
from structlat.values.trained import Trained


def train_with_networks(
    options: G2POptions, lexicon: Lexicon, dev: Lexicon | None, start: G2PModel | None
) -> Trained[G2PModel]:
    """Train all three models. After Ctrl-C, the linear model is kept alone."""
    optional("torch", "torch")  # fails now, and not after the linear model is trained
    if not wants_stacking(options, by_default=True):
        raise StructlatError("high effort combines its models in the stacking stage")
    if dev is None and options.folds is None and not is_small(lexicon):
        # A large lexicon can spare these words more easily than the time for a fold.
        count = max(len(lexicon) // defaults.STACKING.enough, 20)
        fold_of = deal_words(lexicon, count, options.seed)
        lexicon, dev = (select_words(lexicon, np.flatnonzero(x)) for x in (fold_of, fold_of == 0))
    linear = train_linear(options, lexicon, dev, start)
    if linear.interrupted:
        return linear
    try:
        rescorer = _train_rescorer(options, linear.model, lexicon, start)
        held_out = [_judge_lists(options, linear.model, rescorer, dev)] if dev else []
        dev_errors = sum(np.count_nonzero(~lists.correct[:, 0]) for lists in held_out)
        if options.folds or (options.folds is None and dev_errors < FEWEST_DEV_ERRORS):
            held_out += _judge_folds(options, lexicon, start)
        return _fit_shares(options, linear, rescorer, held_out)
    except KeyboardInterrupt:
        return replace(linear, interrupted=True)


def _train_rescorer(
    options: G2POptions, linear: G2PModel, lexicon: Lexicon, start: G2PModel | None
) -> Rescorer:
    """Train the networks on the linear model's alignments. Their shares are not yet fitted."""
    from structlat.g2p.network_training import Schedule, train_networks

    words, pronunciations = zip(*entries_of(lexicon), strict=True)
    paths = linear.reference_paths(list(words), pronunciations, decoding_for(options))
    schedule = Schedule.for_letters(sum(map(len, words)), options.epochs)
    initial = start.rescorer.networks if start and start.rescorer else None
    networks = train_networks(
        linear.transducer, paths, schedule, initial, options.seed, options.jobs, options.progress
    )
    allowed = allowed_readings(linear.transducer.slots, len(linear.transducer.readings))
    return Rescorer(networks, np.array(defaults.SHARES, np.float32), allowed)


def _judge_folds(
    options: G2POptions, lexicon: Lexicon, start: G2PModel | None
) -> Iterator[Enumerated]:
    """Yield each fold's lists, from models of the other words. By default, one fold is enough."""

    def judge(fold: Lexicon, rest: Lexicon) -> Enumerated:
        linear = train_linear(replace(options, checkpoint=None), rest, None, start).whole_model()
        return _judge_lists(options, linear, _train_rescorer(options, linear, rest, start), fold)

    if len(lexicon) >= FEWEST_TO_FOLD:
        count = options.folds or defaults.RESCORING_FOLDS
        folds = cross_fit_words(lexicon, count, options.seed, judge, "for stacking")
        yield from islice(folds, options.folds or 1)


def _judge_lists(
    options: G2POptions, linear: G2PModel, rescorer: Rescorer, held_out: Lexicon
) -> Enumerated:
    """Return the words' candidates and their losses, with each model's score as a feature."""
    respell = linear.transducer.alphabet.respell
    held_out = {word: list(map(respell, variants)) for word, variants in held_out.items()}
    with collected_warnings():  # of letters that only these words have
        lists = linear.candidate_lists(list(held_out), LIST_SIZE, decoding_for(options))
    judge = judge_of(linear.transducer, held_out.items(), scoring_loss(options.loss))
    data = Enumerated.zeros(len(lists), LIST_SIZE, len(rescorer.shares))
    rows = zip(lists, rescorer.features(lists), held_out.values(), strict=True)
    for row, (candidates, features, references) in enumerate(rows):
        listed = list(map(linear.phones_of, candidates.readings))
        cells = row, slice(len(listed))
        data.features[cells], data.present[cells] = features, True
        data.losses[cells] = judge.in_errors(row, np.array([judge(row, x) for x in listed]))
        data.correct[cells] = [phones in references for phones in listed]
    return data


def _fit_shares(
    options: G2POptions, linear: Trained[G2PModel], rescorer: Rescorer, held_out: list[Enumerated]
) -> Trained[G2PModel]:
    if not held_out:
        warn(f"left out the stacking stage, which needs `dev`, or {FEWEST_TO_FOLD} words to fold")
        return replace(linear, model=replace(linear.model, rescorer=rescorer, calibration=None))
    each_share = [Term.of(row) for row in np.eye(len(rescorer.shares))]
    folds = [Fold(lists, Adjustable(rescorer.shares, each_share)) for lists in held_out]
    run = Run(rescorer.shares, linear.history)
    run = fit_terms(options, defaults.STACKING, run, each_share, folds, None)
    scores, is_right = [], []
    for lists in held_out:
        scores += list(np.where(lists.present, lists.features @ run.weights, -np.inf))
        is_right += list(lists.correct)
    rescorer = replace(rescorer, shares=run.weights)
    calibration = ListCalibration.fitted(scores, is_right)
    return Trained(replace(linear.model, rescorer=rescorer, calibration=calibration), run.history)
