"""Viterbi alignment of a script, with pauses and untranscribed speech latent between its words.

Speech that no word accounts for takes the phone *noise*. In each frame noise scores as the few best
phones do on average, so it beats the wrong words and loses to the right ones. This is the on-line
garbage model of Bourlard, D'hoore and Boite (1994), and it needs no training.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from structlat.parallel import slices
from structlat.ragged import Array
from structlat.search.graph import EPSILON
from structlat.search.long_paths import best_path, fits_exactly
from structlat.speech.anchors import anchors
from structlat.speech.forced_alignment import PAUSE_BONUS
from structlat.speech.hmm import NO_WEIGHT, OPENS_SILENCE, WITHIN_PHONE, GraphBuilder, Hmm, HmmGraph
from structlat.speech.phone_sets import NOISE
from structlat.speech.readings import Script, Variant

_RIVALS = 0.2  # the share of the phones that noise is the mean of
# In margins, so that they suit any model's scale. See `Scores.margin`.
_UNTRANSCRIBED_COSTS = 12.0, 35.0  # between sentences, and inside one
_PRONUNCIATION_WEIGHT = 0.5
_NOISE_IN_SILENCE = 0.25
_SHORTEST_PAUSE = 4  # silences, for a model that would take a stop's closure for one
_BLOCK = 1024  # frames
_WINDOW = 1800  # frames
_QUICK_CELLS = 6_000_000  # frames times states
_ANCHORED_ONCE = 5_000_000_000  # the same; beyond it, later passes keep the first one's anchors
_INSIDE_PAUSE = 50  # frames, before a window may be cut there
PAUSE = -1  # in place of a variant's number


class Scores(NamedTuple):
    emission: Array  # (frames, pdfs), with those of noise last
    margin: float  # by which the best pdf beats noise, in an average frame of speech


class Path(NamedTuple):
    pdfs: Array  # of each frame
    starts: Array  # the first frame of each phone
    word_of_phone: Array  # a place in `words`, or PAUSE for silence and untranscribed speech
    words: list[Variant]
    exact: bool


class _Graph(NamedTuple):
    """Its first states are the hubs before each slot, and the hub after the last."""

    arcs: HmmGraph  # a symbol is a place in `variants`
    variants: list[Variant]
    hubs: int


class TranscriptSearch:
    """The search of one script. Its graph is kept for a further pass, unless it is long."""

    def __init__(
        self, hmm: Hmm, script: Script, words: bool, quick: bool, untranscribed: bool = True
    ) -> None:
        """`quick` takes windows at a size where an exact search is slow, and not yet too large."""
        self._hmm = replace(hmm, phones=[*hmm.phones, NOISE])
        self._script, self._words, self._untranscribed = script, words, untranscribed
        self._breaks, self._quick = {0, len(script.slots), *script.breaks}, quick
        variants = (
            v for slot in script.slots for reading in slot for word in reading for v in word
        )
        phones = sum(len(variant.phones) for variant in variants)
        self._states = hmm.substates * (phones + 2 * words * len(script.slots))
        self._whole: _Graph | None = None
        self._anchors: Array | None = None
        self.on_searched: Callable[[float], object] = lambda frames: None

    def best(self, scores: Scores, graph_weights: Array) -> Path | None:
        """None if the audio is too short. `graph_weights` are the model's."""
        frames = len(scores.emission)
        is_slow = self._quick and frames * self._states > _QUICK_CELLS
        if frames > 2 * _WINDOW and (is_slow or not fits_exactly(self._states, frames)):
            return self._in_windows(scores, graph_weights)
        self._whole = self._whole or self._graph(0, len(self._script.slots))
        arcs, exact = self._search(self._whole, scores, graph_weights)
        self.on_searched(frames)
        return None if arcs is None else _path_of(self._whole, arcs, exact)

    def _graph(self, first: int, end: int, resumes_noise: bool = False) -> _Graph:
        slots = self._script.slots[first:end]
        hmm, hubs = self._hmm, len(slots) + 1
        inner_hubs = sum(len(reading) - 1 for slot in slots for reading in slot)
        builder, variants, spare = GraphBuilder(hmm, hubs + inner_hubs), list[Variant](), hubs
        # After the model's weights come the two of untranscribed speech, and one for each variant.
        untranscribed = hmm.silence_index + 1
        for place, slot in enumerate(slots):
            for reading in slot:
                route = [place, *range(spare, spare + len(reading) - 1), place + 1]
                spare += len(reading) - 1
                for word, source, target in zip(reading, route, route[1:], strict=False):
                    for variant in word:
                        entry = source, untranscribed + 2 + len(variants)
                        builder.add(variant.phones, len(variants), [entry], [(target, NO_WEIGHT)])
                        variants.append(variant)

        ends = sorted({0, len(slots)})
        inner = [*range(1, len(slots)), *range(hubs, spare)]
        if hmm.optional_silence:
            builder.allow_silence(range(spare))
        else:  # its transcripts spell silence out
            written = [[list(v.phones) for v in slot[0][0]] == [[hmm.silence]] for slot in slots]
            builder.allow_silence(h for h in ends if not any(written[max(h - 1, 0) : h + 1]))
            builder.allow_silence(inner if self._words else [], _SHORTEST_PAUSE)
        for hub in (range(hubs) if self._words else ends) if self._untranscribed else ():
            cost = untranscribed + (first + hub not in self._breaks)
            entry = hub, NO_WEIGHT if resumes_noise and hub == 0 else cost
            builder.add([len(hmm.phones) - 1], EPSILON, [entry], [(hub, NO_WEIGHT)])
        return _Graph(builder.finish([(len(slots), NO_WEIGHT)]), variants, hubs)

    def _search(
        self, graph: _Graph, scores: Scores, graph_weights: Array
    ) -> tuple[Array | None, bool]:
        substates = self._hmm.substates
        pdfs = self._hmm.num_pdfs - substates
        transitions = graph_weights[: 3 * pdfs].reshape(3, pdfs)
        in_margins = [
            *(-cost for cost in _UNTRANSCRIBED_COSTS),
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

    def _in_windows(self, scores: Scores, graph_weights: Array) -> Path | None:
        """Search exactly as far as an anchor, keep the first part, and go on from there."""
        frames, slots = len(scores.emission), len(self._script.slots)
        share = 1.0  # of the progress, for the windows
        if self._anchors is None or frames * self._states < _ANCHORED_ONCE:
            is_inner = [hub not in self._breaks for hub in range(slots + 1)]
            costs, share = np.take(_UNTRANSCRIBED_COSTS, is_inner), 0.5
            self._anchors = anchors(
                self._hmm, self._script, *scores, costs, lambda s: self.on_searched(s * frames / 2)
            )
            if self._anchors is None:
                return None
        stops = np.vstack(
            [self._anchors[self._anchors[:, 0] < frames - _WINDOW // 2], [frames, slots]]
        )
        parts: list[Path] = []
        frame, slot, reach, resumes_noise = 0, 0, _WINDOW, False
        while True:
            far_enough = int(stops[:, 0].searchsorted(frame + reach))
            stop = max(far_enough, int(stops[:, 1].searchsorted(slot)))
            end_frame, end_slot = stops[min(stop, len(stops) - 1)].tolist()
            graph = self._graph(slot, end_slot, resumes_noise)
            window = scores._replace(emission=scores.emission[frame:end_frame])
            arcs, _ = self._search(graph, window, graph_weights)
            if end_frame == frames:
                self.on_searched(share * (frames - frame))
                return (
                    None
                    if arcs is None
                    else concatenate_paths([*parts, _path_of(graph, arcs, False)])
                )
            cut, slots_done = (0, 0) if arcs is None else _cut(graph, arcs)
            if arcs is None or not cut:
                reach *= 2
                continue
            parts.append(part := _path_of(graph, arcs[:cut], False))
            self.on_searched(share * cut)
            frame, slot, reach = frame + cut, slot + slots_done, _WINDOW
            is_noise = part.pdfs[-1] >= self._hmm.num_pdfs - self._hmm.substates
            resumes_noise = is_noise and part.word_of_phone[-1] == PAUSE


def _cut(graph: _Graph, arcs: Array) -> tuple[int, int]:
    """The last frame between slots that the window's end cannot have swayed, and its hub."""
    source, frames = graph.arcs.graph.source[arcs], np.arange(len(arcs))
    opens_pause = graph.arcs.opens[arcs] == OPENS_SILENCE
    opens = opens_pause | (graph.arcs.graph.symbol[arcs] >= 0)
    opened_at = np.maximum.accumulate(np.where(opens, frames, 0))
    hub = source[opened_at]
    is_between = opens | (opens_pause[opened_at] & (frames - opened_at >= _INSIDE_PAUSE))
    is_early = (4 * frames <= 3 * len(arcs)) & (hub < graph.hubs)
    cut = np.flatnonzero(is_between & is_early)[-1]
    return int(cut), int(hub[cut])


def _path_of(graph: _Graph, arcs: Array, exact: bool) -> Path:
    starts = np.flatnonzero(graph.arcs.opens[arcs] != WITHIN_PHONE)
    symbols = graph.arcs.graph.symbol[arcs[starts]]
    opens = (symbols >= 0) | (graph.arcs.opens[arcs[starts]] == OPENS_SILENCE)
    is_in_word = symbols[opens][opens.cumsum() - 1] >= 0
    word_of_phone = np.where(is_in_word, (symbols >= 0).cumsum() - 1, PAUSE)
    words = [graph.variants[symbol] for symbol in symbols[symbols >= 0]]
    return Path(graph.arcs.graph.column[arcs], starts, word_of_phone, words, exact)


def concatenate_paths(parts: list[Path]) -> Path:
    pdfs, starts, places, words, frames = [], [], [], list[Variant](), 0
    for part in parts:
        pdfs.append(part.pdfs)
        starts.append(part.starts + frames)
        places.append(np.where(part.word_of_phone == PAUSE, PAUSE, part.word_of_phone + len(words)))
        words += part.words
        frames += len(part.pdfs)
    return Path(np.concatenate(pdfs), np.concatenate(starts), np.concatenate(places), words, False)


def scores_of(hmm: Hmm, score: Callable[[Array], Array], frames: Array, pauses: Array) -> Scores:
    """The model's `score` of each frame, with noise added. Long quiet stretches lean to silence."""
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
    emission[pauses, hmm.silence_pdfs] += PAUSE_BONUS
    # Untranscribed speech has pauses of its own.
    in_silence = silence + PAUSE_BONUS * pauses - _NOISE_IN_SILENCE * margin
    emission[:, hmm.num_pdfs :] = np.maximum(noise, in_silence)[:, None]
    return Scores(emission, margin)
