"""The search of a transcript: whole if it is short, and otherwise a window at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from structlat.kernels.hub_graph import Jumps
from structlat.ragged import Bools, Floats, Ints
from structlat.speech.acoustic.phone_sets import PhoneNumbers
from structlat.speech.align.anchors import RoughPath, locate_tokens
from structlat.speech.align.costs import UNKNOWN_SPEAKER, Costs, learned_costs
from structlat.speech.align.frame_scores import FrameScores
from structlat.speech.align.graph import Latitude, MoveScores, TranscriptGraph
from structlat.speech.align.paths import PAUSE, StatePath, concatenate_paths
from structlat.text.transcript import Transcript

_WINDOW = 1800  # frames
_PINNED = 150  # the fewest frames between two cuts at known times
_MOST_CELLS, _QUICK_CELLS = 80_000_000, 20_000_000  # frames times states
_ANCHORED_ONCE = 5_000_000_000  # the same; beyond it, later passes keep the first one's anchors
_INSIDE_PAUSE = 50  # frames, before a window may be cut there
_SECOND_CHANCE = 50  # tokens at each end of a passage that the coarse search finds unread


@dataclass
class TranscriptSearch:
    """The search of one transcript. Its graphs are kept for later passes, except a window's."""

    numbers: PhoneNumbers
    transcript: Transcript
    latitude: Latitude
    quick: bool = False  # use windows once an exact search is slow, and not only if it is too large
    on_searched: Callable[[float], object] = lambda frames: None
    speaker_fit: float = UNKNOWN_SPEAKER

    def __post_init__(self) -> None:
        transcript = self.transcript
        if not transcript.has_words:
            self.latitude = min(self.latitude, Latitude.UNTRANSCRIBED)
        phones = sum(len(variant.phones) for word in transcript.words() for variant in word)
        phones += (2 + len(self.numbers.filler)) * transcript.has_words * len(transcript.tokens)
        self._states = self.numbers.hmm.substates * phones
        self._graphs: dict[tuple[int, int], TranscriptGraph] = {}  # by their first and end tokens
        self._rough: RoughPath | None = None

    def usual_phones(self) -> list[int]:
        return self.numbers.usual_phones(self.transcript.tokens)

    @cached_property
    def phones_of_tokens(self) -> list[list[int]]:
        return [self.numbers.usual_phones([readings]) for readings in self.transcript.tokens]

    @cached_property
    def is_sentence_edge(self) -> Bools:
        """Whether each gap is at the start or the end of a sentence."""
        is_edge = np.zeros(len(self.transcript.tokens) + 1, bool)
        is_edge[[0, -1, *self.transcript.sentence_starts]] = True
        return is_edge

    def score_moves(self, costs: Costs | None = None) -> MoveScores:
        """By default the costs are the learned ones, for the speaker's fit."""
        costs = costs or learned_costs().for_fit(self.speaker_fit)
        is_edge = self.is_sentence_edge
        untranscribed, forward, replacing, backward, bypasses = (
            np.full((*rows, len(is_edge)), -np.inf) for rows in [(), (2,), (2,), (2,), ()]
        )
        sources, noise_frame = np.arange(len(is_edge)), 0.0
        if self.latitude >= Latitude.UNTRANSCRIBED:
            untranscribed = -costs.of_untranscribed(is_edge)
            noise_frame = -costs.untranscribed_frames / 10
        if self.latitude >= Latitude.UNSPOKEN:
            phones = np.fromiter(map(len, self.phones_of_tokens), float)
            forward, backward = -costs.of_unspoken(is_edge, phones), -costs.of_repeats(is_edge)
            replacing = -costs.of_replaced(phones)
            for first, end in self.transcript.asides:
                # Noise fits any few frames, so `[laughter]` is kept only for a sound of its own.
                is_sound = self.phones_of_tokens[first:end] == [[self.numbers.noise]]
                sources[end], bypasses[end] = first, is_sound * costs.untranscribed_at_edge / 2
        jumps = Jumps(forward, replacing, backward, sources, bypasses)
        return MoveScores(
            untranscribed, noise_frame, jumps, -costs.filler, -costs.filler_frames / 10
        )

    def best(
        self, scores: FrameScores, graph_weights: Floats, pins: Sequence[tuple[int, int]] = ()
    ) -> StatePath | None:
        """Return the best path under a model's graph weights, or None if the audio is too short.

        Each of `pins` is a frame and the token that is known to start there. A long search is cut
        at some of them.
        """
        frames, tokens = len(scores.emission), len(self.transcript.tokens)
        moves = self.score_moves()
        is_slow = self.quick and frames > 2 * _WINDOW
        if frames * self._states > (_QUICK_CELLS if is_slow else _MOST_CELLS) and len(pins) < 2:
            return self._search_windows(scores, graph_weights, moves)
        parts, frame, token = [], 0, 0
        for end_frame, end_token in [*(pins if frames > _WINDOW else ()), (frames, tokens)]:
            if end_token == tokens or frame + _PINNED <= end_frame <= frames - _PINNED:
                if (token, end_token) not in self._graphs:
                    self._graphs[token, end_token] = self._build(np.arange(token, end_token + 1))
                graph, stretch = self._graphs[token, end_token], scores.during(frame, end_frame)
                if part := graph.search(stretch, graph_weights, moves.at(graph.gaps)):
                    parts.append(part)
                    frame, token = end_frame, end_token
        self.on_searched(frames)
        return concatenate_paths(parts) if frame == frames else None

    def _build(self, gaps: Ints) -> TranscriptGraph:
        return TranscriptGraph(self.numbers, self.transcript, self.latitude, gaps)

    def _search_windows(
        self, scores: FrameScores, graph_weights: Floats, moves: MoveScores
    ) -> StatePath | None:
        """Search exactly as far as an anchor, keep the first part, and go on from there."""
        frames, tokens = len(scores.emission), len(self.transcript.tokens)
        share = 1.0  # of the progress, for the windows
        if self._rough is None or (self.quick and frames * self._states < _ANCHORED_ONCE):
            share, hmm = 0.5, self.numbers.hmm
            self._rough = locate_tokens(
                hmm,
                self.phones_of_tokens,
                scores,
                moves,
                lambda s: self.on_searched(s * frames / 2),
            )
            if self._rough is None:
                return None
        anchors = self._rough.anchors()
        stops = np.vstack([anchors[anchors[:, 0] < frames - _WINDOW // 2], [frames, tokens]])
        is_open = self._rough.is_near_speech(_SECOND_CHANCE)
        parts: list[StatePath] = []
        frame, token, reach, resumes_noise = 0, 0, _WINDOW, False
        while True:
            far_enough = int(stops[:, 0].searchsorted(frame + reach))
            stop = max(far_enough, int(stops[:, 1].searchsorted(token)))
            end_frame, end_token = stops[min(stop, len(stops) - 1)].tolist()
            inner = token + np.flatnonzero(is_open[token:end_token])
            graph = self._build(np.union1d(inner, [token, end_token]))
            own = moves.at(graph.gaps)
            if resumes_noise:
                own.untranscribed[0] = 0
            path = graph.search(scores.during(frame, end_frame), graph_weights, own)
            if end_frame == frames:
                self.on_searched(share * (frames - frame))
                return path and concatenate_paths([*parts, path])._replace(exact=False)
            cut, place = _find_cut(path) if path else (0, 0)
            if path is None or not cut:
                reach *= 2
                continue
            parts.append(part := path.before(cut))
            self.on_searched(share * cut)
            frame, token, reach = frame + cut, place, _WINDOW
            is_noise = part.pdfs[-1] >= self.numbers.hmm.num_pdfs
            resumes_noise = (
                is_noise and part.word_of_phone[-1] == PAUSE and part.places[-1] == place
            )


def _find_cut(path: StatePath) -> tuple[int, int]:
    """Return the last frame between tokens that the window's end cannot sway, and its place."""
    frames, lengths, is_word = np.arange(len(path.pdfs)), path.lengths, path.word_of_phone != PAUSE
    # A phone is inside a token if the last word before it is of the same token.
    last_word = np.maximum.accumulate(np.where(is_word, path.places, -1))
    is_clear = np.append(-1, last_word[:-1]) < path.places
    # No later repeat may go back across the cut.
    is_clear &= np.minimum.accumulate(path.places[::-1])[::-1] == path.places
    elapsed = frames - path.starts.repeat(lengths)
    is_between = (elapsed == 0) | (~is_word.repeat(lengths) & (elapsed >= _INSIDE_PAUSE))
    is_early = 4 * frames <= 3 * len(frames)
    cut = np.flatnonzero(is_clear.repeat(lengths) & is_between & is_early).max(initial=0)
    return int(cut), int(path.places.repeat(lengths)[cut])
