"""Learning the costs of the search's moves, on the errors that a user would count.

Each recording has a list of candidate paths, as in minimum error rate training (Och, 2003). The
lists start with the paths that random costs give, and each round adds those of the learned costs.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from builders.transcript_errors.adapting import Adapted, true_times
from recipes.intervals import Counts
from recipes.transcript_errors.spoiling import Spoiled, Times
from recipes.word_edges import english
from structlat import Stage
from structlat.learn.training import train
from structlat.learn.training_set import InMemory
from structlat.ragged import Floats, Ints
from structlat.search.enumerated import Enumerated, ScoredPairs
from structlat.search.structure import Noise
from structlat.speech.align.costs import Costs, SpeakerCosts, share_of_good
from structlat.speech.align.doubts import LEAST_UNTRANSCRIBED, find_runs
from structlat.speech.align.frame_scores import FrameScores
from structlat.speech.align.graph import MoveScores, TranscriptGraph
from structlat.speech.align.paths import PAUSE, StatePath
from structlat.speech.align.search import TranscriptSearch
from structlat.speech.audio.front_ends import FRAME_SHIFT
from structlat.values.options import TrainingOptions

_TOLERANCE = 0.1  # seconds, beyond which an edge is misplaced
_WRONGLY_DROPPED = 3.0  # errors: it loses the word's times, where a wrongly kept word can be listed
_FIRST_GUESS = SpeakerCosts(
    Costs(35, 10, 0.5, 0.3, 70, 40, 2, 30, 1, 90, 70, 1, 20, 0),
    Costs(15, 4, 0.5, 0.3, 25, 12, 0, 10, 0.5, 30, 25, 1, 10, 0),
)
_RANDOM_CANDIDATES, _MOST_ROUNDS = 12, 12
_FEW_NEW = 0.003  # of the recordings
_PER_ITEM = "_word", "_phone", "_frames"
_MAY_EARN = "untranscribed_frames", "filler_frames"  # any other cost below 0 is held there


class Candidate(NamedTuple):
    acoustic: float  # the score without the moves, in margins
    counts: Floats  # of each move, shared between the costs of poor and of good speakers
    errors: float


@dataclass
class Example:
    """A spoiled recording, as the aligner's last search sees it."""

    spoiled: Spoiled
    search: TranscriptSearch
    scores: FrameScores
    graph_weights: Floats
    candidates: dict[bytes, Candidate] = field(default_factory=dict)

    def __post_init__(self) -> None:
        search, gaps = self.search, np.arange(len(self.spoiled.times) + 1)
        self._graph = TranscriptGraph(search.numbers, search.transcript, search.latitude, gaps)
        self._is_speech = self.scores.sound_like_speech(search.numbers.hmm)
        self.times = true_times(self.spoiled)
        self.is_said = ~np.isnan(self.times[:, 0])

    def find_path(self, costs: Costs, loss_scale: float = 0.0) -> tuple[StatePath, MoveScores]:
        """`loss_scale` adds the errors of dropping and keeping words to the score."""
        moves = self.search.score_moves(costs)
        errors = np.append(0, np.where(self.is_said, _WRONGLY_DROPPED, -1.0).cumsum())
        for scores in moves.jumps.forward, moves.jumps.from_twin:
            scores += loss_scale * np.array([-errors, errors])
        path = self._graph.search(self.scores, self.graph_weights, moves)
        assert path is not None  # since every word may be dropped
        return path, moves

    def add_candidate(self, costs: Costs, loss_scale: float = 0.0) -> bool:
        """Return whether the path was new."""
        path, moves = self.find_path(costs, loss_scale)
        counts, moved = self._count_moves(path, moves)
        key = counts.tobytes() + path.jumps[:, 1:].tobytes()
        if is_new := key not in self.candidates:
            share = share_of_good(self.search.speaker_fit)
            acoustic = path.score / self.scores.margin
            shared = np.concatenate([(1 - share) * counts, share * counts])
            self.candidates[key] = Candidate(acoustic - moved, shared, self.count_errors(path))
        return is_new

    def _count_moves(self, path: StatePath, moves: MoveScores) -> tuple[Floats, float]:
        """Return what each of the costs is paid for, and what `moves` scored in all."""
        counts, is_edge = dict.fromkeys(Costs._fields, 0.0), self.search.is_sentence_edge
        noise, score = (hmm := self.search.numbers.hmm).num_pdfs, 0.0
        for _, source, target, replaces in path.jumps.tolist():
            phones = sum(map(len, self.search.phones_of_tokens[source:target]))
            if replaces:
                scores = moves.jumps.from_twin
                counts["replaced_run"] += 1
                counts["replaced_phone"] += phones
            elif source < target:
                scores = moves.jumps.forward
                for end in (source, target):
                    counts["unspoken_at_edge" if is_edge[end] else "unspoken_inside"] += 1
                counts["unspoken_word"] += target - source
                counts["unspoken_phone"] += phones
            else:
                scores = moves.jumps.backward
                counts["repeated_from_edge" if is_edge[target] else "repeated_inside"] += 1
                counts["repeated_word"] += source - target
            score += scores[0, source] + scores[1, target]
        for place in path.places[(path.pdfs[path.starts] == noise) & (path.word_of_phone == PAUSE)]:
            counts["untranscribed_at_edge" if is_edge[place] else "untranscribed_inside"] += 1
            score += moves.untranscribed[place]
        frames = np.count_nonzero(path.pdfs >= noise)
        counts["untranscribed_frames"] = frames / 10
        heard, filler = path.pdfs[path.starts] // hmm.substates, self.search.numbers.filler
        in_filler = (path.word_of_phone == PAUSE) & np.isin(heard, filler)
        counts["filler"] = in_filler.sum() / len(filler)
        counts["filler_frames"] = path.lengths[in_filler].sum() / 10
        score += counts["filler"] * moves.filler + 10 * counts["filler_frames"] * moves.filler_frame
        return np.array(list(counts.values())), score + frames * moves.noise_frame

    def count_errors(self, found: StatePath) -> float:
        """Count words that are misplaced, wrongly dropped or wrongly kept, and false alarms."""
        path, is_repeated = found.without_earlier_takes()
        (firsts, ends), edges = path.phones_of_words(), path.edges
        times = np.full(self.times.shape, np.nan)
        times[path.places[firsts]] = FRAME_SHIFT * np.column_stack([edges[firsts], edges[ends]])
        is_kept = ~np.isnan(times[:, 0])
        errors = (np.abs(times - self.times) > _TOLERANCE).sum() / 2
        errors += (
            _WRONGLY_DROPPED * (self.is_said & ~is_kept).sum() + (is_kept & ~self.is_said).sum()
        )

        in_gap = (path.word_of_phone == PAUSE).repeat(path.lengths)
        hmm, is_again = self.search.numbers.hmm, is_repeated.repeat(path.lengths)
        is_stray = (path.pdfs // hmm.substates != hmm.silence) & self._is_speech
        repeats, strays = list[Times](), list[Times]()
        for first, end in find_runs(in_gap):
            if is_again[first:end].any():
                repeats.append((FRAME_SHIFT * first, FRAME_SHIFT * end))
            elif FRAME_SHIFT * is_stray[first:end].sum() > LEAST_UNTRANSCRIBED:
                strays.append((FRAME_SHIFT * first, FRAME_SHIFT * end))
        extra, true_repeats = self.spoiled.extra, self.spoiled.repeats
        errors += _count_unmatched(repeats, true_repeats) + _count_unmatched(strays, extra)
        return float(errors + _count_unmatched(extra, repeats + strays))


def _count_unmatched(stretches: Iterable[Times], others: Sequence[Times]) -> int:
    return sum(all(b <= start or end <= a for a, b in others) for start, end in stretches)


def make_examples(recordings: Iterable[Adapted]) -> list[Example]:
    examples, weights = [], english()._model.acoustic.graph_weights
    for spoiled, _, utterance, scorers in recordings:
        scores, _ = utterance.find_path(scorers.held_out, weights)
        examples.append(Example(spoiled, utterance.search, scores, weights))
    return examples


def _vary(costs: Costs, rng: np.random.Generator) -> Costs:
    varied = np.array(costs) * np.exp(rng.standard_normal(len(costs)))
    frames = {name: getattr(costs, name) + 2 * rng.standard_normal() for name in _MAY_EARN}
    return Costs(*varied)._replace(**frames)


def start_lists(examples: Sequence[Example]) -> None:
    """Give each list the paths of random costs, and those that the loss favours and disfavours."""
    rng = np.random.default_rng(0)
    for example in examples:
        costs = _FIRST_GUESS.for_fit(example.search.speaker_fit)
        for loss_scale in (0.0, 3.0, -3.0, -30.0):
            example.add_candidate(costs, loss_scale)
        for _ in range(_RANDOM_CANDIDATES):
            example.add_candidate(_vary(costs, rng), rng.choice([0.0, 0.0, -5.0]))


def train_costs(examples: Sequence[Example], stages: list[Stage], seed: int = 0) -> SpeakerCosts:
    """Train on the lists, and add the paths of the result to them, until few of those are new."""
    for _ in range(_MOST_ROUNDS):
        costs = _train_on_lists(examples, stages, seed)
        are_new = [e.add_candidate(costs.for_fit(e.search.speaker_fit)) for e in examples]
        if np.mean(are_new) < _FEW_NEW:
            break
    return costs


@dataclass(frozen=True)
class _Lists(Enumerated):
    """Candidates whose acoustic scores have a fixed weight, so that costs are in their units."""

    acoustic: Floats  # (examples, pairs)

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> ScoredPairs:
        scored = super().score(examples, weights, noise)
        scored.scores += self.acoustic[examples]
        return scored


def _train_on_lists(examples: Sequence[Example], stages: list[Stage], seed: int) -> SpeakerCosts:
    """The last stage's loss scale is the margins that an error is worth, even for log loss."""
    longest, size = max(len(example.candidates) for example in examples), 2 * len(Costs._fields)
    blank = Enumerated.zeros(len(examples), longest, size)
    data = _Lists(**vars(blank), acoustic=np.zeros(blank.losses.shape))
    # A move that is paid for once costs far more than each word or frame that it covers.
    units = np.array([1.0 if name.endswith(_PER_ITEM) else 20.0 for name in 2 * Costs._fields])
    scale, stages = stages[-1].loss_scale, [replace(stage, loss_scale=1.0) for stage in stages]
    for row, example in enumerate(examples):
        acoustic, counts, errors = map(np.array, zip(*example.candidates.values(), strict=True))
        own, best = (row, slice(len(errors))), errors.argmin()
        data.acoustic[own] = (acoustic - acoustic[best]) / scale
        data.features[own] = (counts[best] - counts) * units / scale
        data.losses[own], data.present[own] = errors - errors[best], True
        data.correct[own] = errors == errors[best]
    is_cost = ~np.isin(2 * Costs._fields, _MAY_EARN)
    is_free = np.ones(size, bool)
    while True:
        training_set = InMemory(
            data, is_free * np.ravel(_FIRST_GUESS) / units, batch_size=16, refit=False
        )
        weights = train(TrainingOptions(seed=seed), stages, training_set, data).weights
        if not (is_held := is_cost & (weights < 0)).any():
            return SpeakerCosts(*(Costs(*own) for own in (units * weights).reshape(2, -1).tolist()))
        data.features[..., is_held], is_free[is_held] = 0, False


def count_errors(examples: Sequence[Example], costs: SpeakerCosts) -> Counts:
    """Return (recordings, 2): the errors of a new search with these costs, and the words."""
    paths = (e.find_path(costs.for_fit(e.search.speaker_fit))[0] for e in examples)
    return np.array(
        [(e.count_errors(p), len(e.times)) for e, p in zip(examples, paths, strict=True)]
    )
