"""The search of a transcript, beside an enumeration of every way in which it may have been read."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from structlat.speech.acoustic.lending import make_phone_loop
from structlat.speech.acoustic.phone_sets import PhoneNumbers
from structlat.speech.align import search as searching
from structlat.speech.align.costs import Costs, SpeakerCosts
from structlat.speech.align.frame_scores import FrameScores
from structlat.speech.align.graph import Latitude
from structlat.speech.align.paths import PAUSE, StatePath
from structlat.text.transcript import Transcript, Variant

SILENCE, NOISE, MARGIN = 2, 3, 1.5  # the first two follow the phones a and b
FILLER = [1, 0]


def random_transcript(rng):
    def variant():
        phones = rng.choice(["a", "b"], rng.choice([1, 1, 2])).tolist()
        return Variant(str(rng.random()), "", phones, -rng.random())

    def some(make):
        return [make() for _ in range(rng.choice([1, 1, 1, 2]))]

    tokens = [some(lambda: some(lambda: some(variant))) for _ in range(rng.integers(1, 4))]
    starts = [place for place in range(1, len(tokens)) if rng.random() < 0.5]
    first = int(rng.integers(len(tokens)))
    asides = [(first, int(rng.integers(first, len(tokens))) + 1)] if rng.random() < 0.3 else []
    return Transcript(tokens, {}, starts, asides=asides)


class Readings:
    """Lists every path as (score, pdfs, words, moves), with nothing pruned or remembered."""

    def __init__(self, transcript, emission, hmm, weights, costs, latitude):
        vars(self).update(locals())
        self.size, self.end = hmm.substates, len(transcript.tokens)
        known = weights[:-1].reshape(3, -1).astype(float)
        noise = known.mean(1)
        if latitude >= Latitude.UNTRANSCRIBED:
            noise -= MARGIN * costs.untranscribed_frames / 10
        self.stay, self.advance, self.skip = np.hstack([known, np.tile(noise[:, None], self.size)])

    def say(self, phones, frame, substate=0):
        """Yield (score, pdfs) for each way to spend frames on these phones."""
        if not phones:
            yield 0.0, []
            return
        pdf = phones[0] * self.size + substate
        onward = [(self.advance[pdf], phones[1:], 0)]
        if substate + 1 < self.size:
            onward = [(self.advance[pdf], phones, substate + 1)]
            onward += [(self.skip[pdf], phones[1:], 0)] * self.hmm.skips
        for length in range(1, len(self.emission) - frame + 1):
            own = self.emission[frame : frame + length, pdf].sum() + (length - 1) * self.stay[pdf]
            for weight, rest, state in onward:
                for score, pdfs in self.say(rest, frame + length, state):
                    yield own + weight + score, [pdf] * length + pdfs

    def is_edge(self, gap):
        return gap in (0, self.end, *self.transcript.sentence_starts)

    def jumps(self, gap, after_noise):
        """Yield (cost, target, moves)."""
        costs, tokens = self.costs, self.transcript.tokens
        ways = [(0.0, gap, [])]
        for target in range(self.end + 1) if self.latitude == Latitude.UNSPOKEN else ():
            phones = sum(len(word[0].phones) for token in tokens[gap:target] for word in token[0])
            if target > gap:
                ends = [self.is_edge(gap), self.is_edge(target)]
                cost = sum(costs.unspoken_at_edge if e else costs.unspoken_inside for e in ends)
                cost += (target - gap) * costs.unspoken_word + phones * costs.unspoken_phone
                ways.append((cost, target, ["unspoken"]))
            if target > gap and after_noise:
                cost = costs.replaced_run + phones * costs.replaced_phone
                ways.append((cost, target, ["replaced"]))
            if target < gap:
                cost = costs.repeated_from_edge if self.is_edge(target) else costs.repeated_inside
                ways.append((cost + (gap - target) * costs.repeated_word, target, ["repeated"]))
        for cost, target, moves in ways:
            yield cost, target, moves
            for first, end in self.transcript.asides if self.latitude == Latitude.UNSPOKEN else ():
                if first == target:
                    yield cost, end, [*moves, "aside"]

    def steps(self, gap):
        """Yield (score, phones, labels, the next gap) for what can be heard at a gap."""
        if self.latitude >= Latitude.PAUSES:
            yield self.weights[-1], [SILENCE], [], gap
        if self.latitude >= Latitude.UNTRANSCRIBED:
            costs = self.costs
            cost = costs.untranscribed_at_edge if self.is_edge(gap) else costs.untranscribed_inside
            yield -MARGIN * cost, [NOISE], [], gap
            yield -MARGIN * costs.filler, FILLER, [], gap
        for reading in self.transcript.tokens[gap] if gap < self.end else ():
            may_pause = [False, True] if self.latitude >= Latitude.PAUSES else [False]
            for variants, pause in product(product(*reading), may_pause[: len(reading)]):
                first, *rest = (list(map("ab".index, variant.phones)) for variant in variants)
                prior = 0.5 * MARGIN * sum(variant.log_probability for variant in variants)
                for pauses in range(1, 4) if pause else [0]:
                    phones = [*first, *[SILENCE] * pauses, *sum(rest, [])]
                    labels = [variant.label for variant in variants]
                    yield prior + pauses * self.weights[-1], phones, labels, gap + 1

    def paths(self, frame=0, gap=0, after_noise=False):
        for cost, target, moves in self.jumps(gap, after_noise):
            if frame == len(self.emission):
                yield from [(-MARGIN * cost, [], [], moves)] * (target == self.end)
                continue
            for entry, phones, labels, next_gap in self.steps(target):
                is_filler = phones is FILLER
                for said, pdfs in self.say(phones, frame):
                    said -= is_filler * len(pdfs) * MARGIN * self.costs.filler_frames / 10
                    for rest in self.paths(frame + len(pdfs), next_gap, phones == [NOISE]):
                        score = entry + said + rest[0] - MARGIN * cost
                        yield (
                            score,
                            pdfs + rest[1],
                            labels + rest[2],
                            moves + ["filler"] * is_filler + rest[3],
                        )


@pytest.mark.parametrize("latitude", Latitude)
@pytest.mark.parametrize(
    ("substates", "skips", "frames"), [(1, False, 4), (2, False, 6), (2, True, 3)]
)
def test_the_search_agrees_with_enumeration(latitude, substates, skips, frames, monkeypatch):
    rng, hmm, seen = np.random.default_rng(0), make_phone_loop("ab", substates, skips), Counter()
    allowed = [{0, 1}, {SILENCE}, {NOISE, "filler"}, {"unspoken", "replaced", "repeated", "aside"}]
    expected = set().union(*allowed[: latitude + 1])
    for case in range(300):
        if case >= 20 and set(seen) == expected:
            break
        costs = Costs(*rng.exponential(0.25, len(Costs._fields)))
        monkeypatch.setattr(searching, "learned_costs", lambda c=costs: SpeakerCosts(c, c))
        transcript = random_transcript(rng)
        emission = rng.normal(0, 2, (frames, 4 * substates)).astype(np.float32)
        weights = -rng.random(hmm.silence_index + 1).astype(np.float32)
        every = Readings(transcript, emission, hmm, weights, costs, latitude).paths()
        best = max(every, default=None)
        numbers = PhoneNumbers(hmm)
        numbers.filler = FILLER
        search = searching.TranscriptSearch(numbers, transcript, latitude)
        path = search.best(FrameScores(emission, MARGIN), weights)
        if best is None:
            assert path is None
            continue
        score, pdfs, labels, moves = best
        assert path.exact and path.score == pytest.approx(score, abs=1e-4)
        assert path.pdfs.tolist() == pdfs
        assert [variant.label for variant in path.words] == labels
        seen.update([*moves, *(pdf // substates for pdf in pdfs)])
    assert set(seen) == expected


@pytest.mark.parametrize(
    ("places", "kept"),
    [
        ([0, 1, 0, 1, 2], [2, 3, 4]),
        ([0, 1, 2, 1, 2, 3], [0, 3, 4, 5]),
        ([0, 0, 1], [1, 2]),
        ([0, 1, 2, 3, 1, 4], [0, 1, 2, 3, 5]),  # going back for one word does not lose the others
    ],
)
def test_of_words_that_are_said_again_the_last_take_is_kept(places, kept):
    count = np.arange(len(places))
    jumps = [
        (n, places[n - 1] + 1, places[n], 0) for n in count[1:] if places[n] != places[n - 1] + 1
    ]
    words = [Variant(str(number), "", ["a"]) for number in count]
    path = StatePath(count, count, count, np.array(places), words, np.array(jumps), True)
    last, is_repeated = path.without_earlier_takes()
    assert [int(word.label) for word in last.words] == kept
    assert (
        np.flatnonzero(~is_repeated).tolist()
        == np.flatnonzero(last.word_of_phone != PAUSE).tolist()
        == kept
    )
