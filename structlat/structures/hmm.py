"""The graphs of speech: tokens, spelled by phones, each a left-to-right run of sub-states.

A token is a word, or else a phone. Between tokens a path is at a *hub*: either that of the token
just ended, which leads only to tokens seen after it, or a backoff hub that leads to all. So arcs
grow with the bigrams seen, not with the vocabulary squared. The hub taken, the pronunciation and
any silence are latent. Every arc takes a frame, so a token's last frame is the arc into a hub.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from structlat.ragged import Array
from structlat.structures.graph import SILENT, Graph

NONE = -1  # in place of a link: indexes the zero that `weighted` appends
WITHIN, OPENS_PHONE, OPENS_SILENCE = range(3)
_DISCOUNT = 0.7

Variants = Sequence[Sequence[int]]  # of a token, as phone numbers
Port = tuple[int, int]  # a hub, and the link that scores passing it


class Network(NamedTuple):
    """A graph whose arcs and ends are scored by sums of *links*, the HMM's own weights."""

    graph: Graph
    links: Array  # (arcs, 3)
    final_links: Array
    opens: Array  # by arc

    def weighted(self, weights: Array) -> Graph:
        weights = np.append(weights.astype(np.float64), 0.0)
        final = self.graph.final + weights[self.final_links]
        return self.graph._replace(weight=weights[self.links].sum(1), final=final)


class _Builder:
    def __init__(self, hmm: "Hmm", hubs: int) -> None:
        self.hmm, self.nodes = hmm, hubs
        self.arcs: list[tuple[int, ...]] = []

    def add(
        self, phones: Sequence[int], symbol: int, entries: list[Port], exits: list[Port]
    ) -> None:
        hmm, opens = self.hmm, OPENS_SILENCE if symbol == SILENT else OPENS_PHONE
        ways = entries
        for place, phone in enumerate(phones):
            onward = []
            for sub in range(hmm.substates):
                node, column, last = (
                    self.nodes,
                    phone * hmm.substates + sub,
                    sub + 1 == hmm.substates,
                )
                self.nodes += 1
                leave = (1 if last else 2) * hmm.columns + column
                landings = [(node, NONE, NONE)]
                if last or hmm.skips:
                    onward.append((node, leave))
                    if place + 1 == len(phones):
                        landings += [(hub, leave, link) for hub, link in exits]
                for to, first, second in landings:
                    self.arcs.append((node, to, column, SILENT, WITHIN, column, first, second))
                    self.arcs += [
                        (at, to, column, symbol, opens, link, first, second) for at, link in ways
                    ]
                ways, symbol, opens = [(node, hmm.columns + column)], SILENT, WITHIN
            ways, opens = onward, OPENS_PHONE

    def allow_silence(self, hubs: Iterable[int]) -> None:
        for hub in hubs:
            self.add([self.hmm.silence], SILENT, [(hub, self.hmm.silence_link)], [(hub, NONE)])

    def finish(self, ends: list[Port]) -> Network:
        arcs = np.array(self.arcs, np.int32).reshape(-1, 8)
        arcs = arcs[np.argsort(arcs[:, 0], kind="stable")]
        source, target, column, symbol, opens = np.ascontiguousarray(arcs[:, :5].T)
        final, final_links = np.full(self.nodes, -np.inf), np.full(self.nodes, NONE)
        for hub, link in ends:
            final[hub], final_links[hub] = 0.0, link
        graph = Graph(source, target, column, symbol, np.zeros(len(arcs)), final)
        return Network(graph, arcs[:, 5:], final_links, opens)


@dataclass(frozen=True)
class Hmm:
    """Links, in order: staying in, advancing from and skipping out of each sub-state; silence;
    then unigrams, backoffs and bigrams. In those, the token after the last is the utterance's edge.
    """

    phones: list[str]
    silence: int  # a phone
    optional_silence: bool  # False where transcripts spell silence out, as TIMIT's do
    substates: int
    skips: bool  # whether a phone may end from any sub-state
    tokens: list[str]
    variants: list[list[list[int]]]
    bigrams: list[list[int]]

    @property
    def columns(self) -> int:
        return len(self.phones) * self.substates

    @property
    def silence_link(self) -> int:
        return 3 * self.columns

    def _unigram(self, token: int) -> int:
        return self.silence_link + 1 + token

    def _backoff(self, token: int) -> int:
        return self._unigram(len(self.tokens) + 1 + token)

    @cached_property
    def _bigram_links(self) -> dict[tuple[int, int], int]:
        return {
            (a, b): self._backoff(len(self.tokens)) + i for i, (a, b) in enumerate(self.bigrams)
        }

    @property
    def link_count(self) -> int:
        return self._backoff(len(self.tokens)) + len(self.bigrams)

    def _ways(self, before: int, token: int, own: int, backoff: int) -> list[Port]:
        """The ports into a token from the two hubs that follow `before`."""
        link, first = self._bigram_links.get((before, token)), before == len(self.tokens)
        if first:
            return [(own, self._unigram(token) if link is None else link)]
        return [(backoff, self._unigram(token)), *([] if link is None else [(own, link)])]

    @cached_property
    def loop(self) -> Network:
        """Any sequence of tokens. Hub 0 is the start, 1 the backoff, and 2 + t follows token t."""
        edge = len(self.tokens)
        builder = _Builder(self, edge + 2)
        ways = [[*self._ways(edge, t, 0, 1), (1, self._unigram(t))] for t in range(edge + 1)]
        for (before, token), link in self._bigram_links.items():
            ways[token] += [(before + 2, link)] * (before != edge)
        for token, variants in enumerate(self.variants):
            for phones in variants:
                builder.add(
                    phones, token, ways[token], [(token + 2, NONE), (1, self._backoff(token))]
                )
        builder.allow_silence(range(edge + 2) if self.optional_silence else [])
        return builder.finish(ways[edge])

    def given(self, tokens: Sequence[int]) -> Network:
        """The paths of `loop` that write these tokens, with the same scores."""
        edge = len(self.tokens)
        builder, history = _Builder(self, 2 * len(tokens) + 2), [edge, *tokens]
        for place, token in enumerate(tokens):
            ways = self._ways(history[place], token, 2 * place, 2 * place + 1)
            exits = [(2 * place + 2, NONE), (2 * place + 3, self._backoff(token))]
            for phones in self.variants[token]:
                builder.add(phones, token, ways, exits)
        builder.allow_silence(range(2 * len(history)) if self.optional_silence else [])
        return builder.finish(self._ways(history[-1], edge, 2 * len(tokens), 2 * len(tokens) + 1))

    def forced(self, spelled: Sequence[Variants], pauses: Iterable[int]) -> Network:
        """Any tokens in order, with no language model. Silence may come before those in `pauses`.

        An arc that begins a token writes the token's place.
        """
        builder = _Builder(self, len(spelled) + 1)
        for place, variants in enumerate(spelled):
            for phones in variants:
                builder.add(phones, place, [(place, NONE)], [(place + 1, NONE)])
        builder.allow_silence(pauses)
        return builder.finish([(len(spelled), NONE)])

    def state_links(self, alignments: Sequence[Array]) -> Array:
        """Links whose transitions are the log-probabilities seen in runs of columns."""
        columns, links = np.concatenate(alignments), np.zeros(self.link_count, np.float32)
        stays = np.bincount(columns[1:][columns[1:] == columns[:-1]], minlength=self.columns)
        staying = (stays + 2) / (np.bincount(columns, minlength=self.columns) + 3)
        links[: 3 * self.columns] = np.log([staying, 1 - staying, (1 - staying) / 4]).ravel()
        links[self.silence_link] = np.log(0.5)
        return links

    def token_links(self) -> Array:
        """1 at each link that writes a token."""
        links = np.zeros(self.link_count, np.float32)
        links[self._unigram(0) : self._unigram(len(self.tokens))] = 1
        links[self._backoff(len(self.tokens)) :] = np.array(self.bigrams)[:, 1] < len(self.tokens)
        return links

    def language_links(self, transcripts: Sequence[Sequence[int]]) -> Array:
        """Links that hold a bigram model, by absolute discounting with Kneser-Ney's unigrams."""
        edge, links = len(self.tokens), np.zeros(self.link_count, np.float32)
        counts = np.zeros(len(self.bigrams))
        for tokens in transcripts:
            for pair in pairwise([edge, *tokens, edge]):
                counts[self._bigram_links[pair] - self._backoff(edge)] += 1
        before, after = np.array(self.bigrams).T
        unigram = np.bincount(after, minlength=edge + 1) + 0.5
        unigram /= unigram.sum()
        totals = np.bincount(before, counts, edge + 1) + 2
        backoff = (_DISCOUNT * np.bincount(before, minlength=edge + 1) + 2) / totals
        bigram = (
            np.maximum(counts - _DISCOUNT, 0) / totals[before] + backoff[before] * unigram[after]
        )
        links[self._unigram(0) :] = np.log(np.concatenate([unigram, backoff[:edge], bigram]))
        return links
