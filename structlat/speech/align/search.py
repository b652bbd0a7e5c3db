"""Viterbi alignment of a transcript, with pauses and untranscribed speech latent between words.

Speech that no word accounts for takes the phone *noise*. In each frame noise scores as the few best
phones do on average, so it beats the wrong words and loses to the right ones. This is the on-line
garbage model of Bourlard, D'hoore and Boite (1994), and it needs no training.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from structlat.parallel import slices
from structlat.ragged import Bools, Floats, Ints
from structlat.search.graph import EPSILON
from structlat.search.long_paths import best_path, fits_exactly
from structlat.speech.acoustic.hmm import (
    NO_WEIGHT,
    OPENS_SILENCE,
    WITHIN_PHONE,
    GraphBuilder,
    Hmm,
    HmmGraph,
)
from structlat.speech.align.anchors import locate_tokens
from structlat.speech.text.phone_sets import PhoneNumbers
from structlat.speech.text.transcript import NOISE, Transcript, Variant

_RIVALS = 0.2  # the share of the phones that noise is the mean of
_PRONUNCIATION_WEIGHT, _NOISE_IN_SILENCE = 0.5, 0.25  # in margins
_PAUSE_BONUS = 5.0  # for silence, in each frame of a long quiet stretch
_SHORTEST_PAUSE = 4  # silences, for a model that would take a stop's closure for one
_BLOCK = 1024  # frames
_WINDOW = 1800  # frames
_PINNED = 150  # the fewest frames between two cuts at known times
_QUICK_CELLS = 6_000_000  # frames times states
_ANCHORED_ONCE = 5_000_000_000  # the same; beyond it, later passes keep the first one's anchors
_INSIDE_PAUSE = 50  # frames, before a window may be cut there
PAUSE = -1  # in place of a word's number


class Gaps(NamedTuple):
    """What may lie between a transcript's tokens."""

    pauses: bool
    # The costs of untranscribed speech between sentences and inside one, if it is allowed. They
    # are in margins, so that they suit any model's scale.
    untranscribed: tuple[float, float] | None


ANY_GAPS, PAUSES_ONLY, NO_GAPS = Gaps(True, (12.0, 35.0)), Gaps(True, None), Gaps(False, None)


class FrameScores(NamedTuple):
    emission: Floats  # (frames, pdfs), with the pdfs of noise last
    margin: float  # by which the best pdf beats noise, in an average frame of speech


class StatePath(NamedTuple):
    pdfs: Ints  # (frames,)
    starts: Ints  # (phones,): the first frame of each
    word_of_phone: Ints  # (phones,): a place in `words`, or PAUSE for what lies in a gap
    words: list[Variant]  # those that were said
    exact: bool

    def entries(self) -> list[str]:
        return [variant.entry for variant in self.words]

    def opens_segment(self) -> Bools:
        """Say of each phone whether it begins a segment. Neighbouring pauses make one segment."""
        is_pause = self.word_of_phone == PAUSE
        return ~(is_pause & np.append(False, is_pause[:-1]))


class _Graph(NamedTuple):
    """A transcript's graph. Its first states are the hubs before each token and after the last."""

    arcs: HmmGraph  # a symbol is a place in `variants`
    variants: list[Variant]
    hubs: int


@dataclass
class TranscriptSearch:
    """The search of one transcript. It keeps its graphs for a further pass, but for windows."""

    numbers: PhoneNumbers
    transcript: Transcript
    gaps: Gaps
    quick: bool = False  # take windows as soon as an exact search is slow, and not yet too large
    on_searched: Callable[[float], object] = lambda frames: None

    def __post_init__(self) -> None:
        hmm, transcript = self.numbers.hmm, self.transcript
        self._hmm = replace(hmm, phones=[*hmm.phones, NOISE])
        self._sentence_edges = {0, len(transcript.tokens), *transcript.sentence_starts}
        self._untranscribed_costs = self.gaps.untranscribed or (np.inf, np.inf)
        phones = sum(len(variant.phones) for word in transcript.words() for variant in word)
        self._states = hmm.substates * (phones + 2 * transcript.has_words * len(transcript.tokens))
        self._graphs: dict[tuple[int, int], _Graph] = {}  # by their first and end tokens
        self._anchors: Ints | None = None

    def usual_phones(self) -> list[int]:
        return self.numbers.usual_phones(self.transcript.tokens)

    def best(
        self, scores: FrameScores, graph_weights: Floats, pins: Sequence[tuple[int, int]] = ()
    ) -> StatePath | None:
        """Return the best path under a model's graph weights, or None if the audio is too short.

        Each of `pins` is a frame and the token that is known to start there. A long search is cut
        at some of them.
        """
        frames = len(scores.emission)
        is_slow = self.quick and frames * self._states > _QUICK_CELLS
        is_long = frames > 2 * _WINDOW and (is_slow or not fits_exactly(self._states, frames))
        if is_long and len(pins) < 2:
            return self._search_windows(scores, graph_weights)
        parts, frame, token = [], 0, 0
        pins = pins if frames > _WINDOW else ()
        for end_frame, end_token in [*pins, (frames, len(self.transcript.tokens))]:
            is_last = end_token == len(self.transcript.tokens)
            if is_last or frame + _PINNED <= end_frame <= frames - _PINNED:
                if (token, end_token) not in self._graphs:
                    self._graphs[token, end_token] = self._build_graph(token, end_token)
                graph = self._graphs[token, end_token]
                stretch = scores._replace(emission=scores.emission[frame:end_frame])
                arcs, exact = self._search(graph, stretch, graph_weights)
                if arcs is not None:
                    parts.append(_read_path(graph, arcs, exact))
                    frame, token = end_frame, end_token
        self.on_searched(frames)
        return _concatenate_paths(parts) if frame == frames else None

    def _build_graph(self, first: int, end: int, resumes_noise: bool = False) -> _Graph:
        tokens, numbers = self.transcript.tokens[first:end], self.numbers
        hmm, hubs = self._hmm, len(tokens) + 1
        inner_hubs = sum(len(reading) - 1 for readings in tokens for reading in readings)
        builder, variants, spare = GraphBuilder(hmm, hubs + inner_hubs), list[Variant](), hubs
        # After the model's weights come the two of untranscribed speech, and one for each variant.
        untranscribed = hmm.silence_index + 1
        for place, readings in enumerate(tokens):
            for reading in readings:
                route = [place, *range(spare, spare + len(reading) - 1), place + 1]
                spare += len(reading) - 1
                for word, source, target in zip(reading, route, route[1:], strict=False):
                    for variant in numbers.usable_variants(word):
                        phones = list(map(numbers.number, variant.phones))
                        entry = source, untranscribed + 2 + len(variants)
                        builder.add(phones, len(variants), [entry], [(target, NO_WEIGHT)])
                        variants.append(variant)

        ends, has_words = sorted({0, len(tokens)}), self.transcript.has_words
        if self.gaps.pauses and hmm.optional_silence:
            builder.allow_silence(range(spare))
        elif self.gaps.pauses:  # the model's transcripts spell silence out
            beside = {hub: tokens[max(hub - 1, 0) : hub + 1] for hub in ends}
            builder.allow_silence(
                h for h in ends if numbers.usual_phones(beside[h]) != [hmm.silence]
            )
            inner = [*range(1, len(tokens)), *range(hubs, spare)]
            builder.allow_silence(inner if has_words else [], _SHORTEST_PAUSE)
        for hub in (range(hubs) if has_words else ends) if self.gaps.untranscribed else ():
            cost = untranscribed + (first + hub not in self._sentence_edges)
            entry = hub, NO_WEIGHT if resumes_noise and hub == 0 else cost
            builder.add([numbers.noise], EPSILON, [entry], [(hub, NO_WEIGHT)])
        return _Graph(builder.finish([(len(tokens), NO_WEIGHT)]), variants, hubs)

    def _search(
        self, graph: _Graph, scores: FrameScores, graph_weights: Floats
    ) -> tuple[Ints | None, bool]:
        substates = self._hmm.substates
        pdfs = self._hmm.num_pdfs - substates
        transitions = graph_weights[: 3 * pdfs].reshape(3, pdfs)
        in_margins = [
            *(-cost for cost in self._untranscribed_costs),
            *(_PRONUNCIATION_WEIGHT * variant.log_probability for variant in graph.variants),
        ]
        weights = [
            np.hstack([transitions, transitions.mean(1, keepdims=True).repeat(substates, 1)]),
            graph_weights[3 * pdfs],
            scores.margin * np.array(in_margins),
        ]
        weighted = graph.arcs.weighted(np.concatenate(weights, axis=None))
        arcs, score, exact = best_path(weighted, scores.emission)
        return None if score == -np.inf else arcs, exact

    def _search_windows(self, scores: FrameScores, graph_weights: Floats) -> StatePath | None:
        """Search exactly as far as an anchor, keep the first part, and go on from there."""
        frames, tokens = len(scores.emission), len(self.transcript.tokens)
        share = 1.0  # of the progress, for the windows
        if self._anchors is None or frames * self._states < _ANCHORED_ONCE:
            is_inner = [hub not in self._sentence_edges for hub in range(tokens + 1)]
            costs, share = np.take(self._untranscribed_costs, is_inner), 0.5
            phones = [self.numbers.usual_phones([readings]) for readings in self.transcript.tokens]
            self._anchors = locate_tokens(
                self._hmm, phones, *scores, costs, lambda s: self.on_searched(s * frames / 2)
            )
            if self._anchors is None:
                return None
        stops = np.vstack(
            [self._anchors[self._anchors[:, 0] < frames - _WINDOW // 2], [frames, tokens]]
        )
        parts: list[StatePath] = []
        frame, token, reach, resumes_noise = 0, 0, _WINDOW, False
        while True:
            far_enough = int(stops[:, 0].searchsorted(frame + reach))
            stop = max(far_enough, int(stops[:, 1].searchsorted(token)))
            end_frame, end_token = stops[min(stop, len(stops) - 1)].tolist()
            graph = self._build_graph(token, end_token, resumes_noise)
            window = scores._replace(emission=scores.emission[frame:end_frame])
            arcs, _ = self._search(graph, window, graph_weights)
            if end_frame == frames:
                self.on_searched(share * (frames - frame))
                if arcs is None:
                    return None
                return _concatenate_paths([*parts, _read_path(graph, arcs, False)])
            cut, tokens_done = (0, 0) if arcs is None else _find_cut(graph, arcs)
            if arcs is None or not cut:
                reach *= 2
                continue
            parts.append(part := _read_path(graph, arcs[:cut], False))
            self.on_searched(share * cut)
            frame, token, reach = frame + cut, token + tokens_done, _WINDOW
            is_noise = part.pdfs[-1] >= self._hmm.num_pdfs - self._hmm.substates
            resumes_noise = is_noise and part.word_of_phone[-1] == PAUSE


def _find_cut(graph: _Graph, arcs: Ints) -> tuple[int, int]:
    """Return the last frame between tokens that the window's end cannot sway, and its hub."""
    source, frames = graph.arcs.graph.source[arcs], np.arange(len(arcs))
    opens_pause = graph.arcs.opens[arcs] == OPENS_SILENCE
    opens = opens_pause | (graph.arcs.graph.symbol[arcs] >= 0)
    opened_at = np.maximum.accumulate(np.where(opens, frames, 0))
    hub = source[opened_at]
    is_between = opens | (opens_pause[opened_at] & (frames - opened_at >= _INSIDE_PAUSE))
    is_early = (4 * frames <= 3 * len(arcs)) & (hub < graph.hubs)
    cut = np.flatnonzero(is_between & is_early)[-1]
    return int(cut), int(hub[cut])


def _read_path(graph: _Graph, arcs: Ints, exact: bool) -> StatePath:
    starts = np.flatnonzero(graph.arcs.opens[arcs] != WITHIN_PHONE)
    symbols = graph.arcs.graph.symbol[arcs[starts]]
    opens = (symbols >= 0) | (graph.arcs.opens[arcs[starts]] == OPENS_SILENCE)
    is_in_word = symbols[opens][opens.cumsum() - 1] >= 0
    word_of_phone = np.where(is_in_word, (symbols >= 0).cumsum() - 1, PAUSE)
    words = [graph.variants[symbol] for symbol in symbols[symbols >= 0]]
    return StatePath(graph.arcs.graph.column[arcs], starts, word_of_phone, words, exact)


def _concatenate_paths(parts: list[StatePath]) -> StatePath:
    pdfs, starts, places, words, frames = [], [], [], list[Variant](), 0
    for part in parts:
        pdfs.append(part.pdfs)
        starts.append(part.starts + frames)
        places.append(np.where(part.word_of_phone == PAUSE, PAUSE, part.word_of_phone + len(words)))
        words += part.words
        frames += len(part.pdfs)
    exact = len(parts) == 1 and parts[0].exact
    return StatePath(
        np.concatenate(pdfs), np.concatenate(starts), np.concatenate(places), words, exact
    )


def score_frames(
    hmm: Hmm, score: Callable[[Floats], Floats], frames: Floats, pauses: Bools
) -> FrameScores:
    """Add the scores of noise to those of a model, and favour silence in long quiet stretches."""
    emission = np.empty((len(frames), hmm.num_pdfs + hmm.substates), np.float32)
    rivals = max(round(_RIVALS * len(hmm.phones)), 3)
    best, noise, silence = np.empty((3, len(frames)), np.float32)
    for rows in slices(len(frames), _BLOCK):
        emission[rows, : hmm.num_pdfs] = block = score(frames[rows])
        by_phone = hmm.by_phone(block)
        ranked, silence[rows] = np.sort(by_phone), by_phone[:, hmm.silence]
        best[rows], noise[rows] = ranked[:, -1], ranked[:, -rivals:].mean(1)
    is_speech = (silence < best) & ~pauses
    margin = max(float((best - noise)[is_speech if is_speech.any() else slice(None)].mean()), 1e-3)
    emission[pauses, hmm.silence_pdfs] += _PAUSE_BONUS
    # Untranscribed speech has pauses of its own.
    in_silence = silence + _PAUSE_BONUS * pauses - _NOISE_IN_SILENCE * margin
    emission[:, hmm.num_pdfs :] = np.maximum(noise, in_silence)[:, None]
    return FrameScores(emission, margin)
