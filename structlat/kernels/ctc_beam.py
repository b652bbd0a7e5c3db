"""Prefix beam search for CTC (Hannun et al., 2014), with a lexicon, n-grams and hot words."""

import math
from typing import NamedTuple

import numpy as np

from structlat.kernels.jit import float64, inline, inner, int64, kernel, mix
from structlat.kernels.search import drop_top, push
from structlat.ragged import Array, Bools, Floats, Ints

NEVER, ALWAYS, MAYBE = range(3)  # whether a label starts a new word
ROOT, OUTSIDE = 0, -1  # of a trie; outside it is a word that it lacks
BREAK = 0  # the symbol between words, in hot words
NO_WORD = -1

# The most that one label may gain or lose, where large bonuses meet. A float holds little more.
_LARGEST_GAIN = 600.0

PREFIX = np.dtype(
    [
        # The probabilities of its alignments that end in a blank and in its label, times its bonus.
        ("in_blank", np.float64),
        ("in_label", np.float64),
        ("bonus", np.float64),  # the sum of its scores from words, as a log
        ("factor", np.float64),  # what its last label multiplied the bonus by
        ("key", np.int64),  # a hash of its labels and words
        ("parent_key", np.int64),
        ("label", np.int32),
        ("word", np.int32),  # that ended before that label
        ("node", np.int32),  # in the lexicon's trie
        ("history", np.int32),  # the n-gram model's state
        ("hot", np.int32),  # the hot words' state
        ("trail", np.int32),  # its row of the trail, or ~ that of its parent while it has none
    ],
    align=True,
)


class Automaton(NamedTuple):
    """A trie with weights, and with links to follow where it has no arc.

    Nodes are in breadth-first order. Those of `first_child[n] : first_child[n + 1]` are the
    children of n, in order of their symbols.
    """

    first_child: Ints
    symbol: Ints  # on the arc into each node
    weight: Floats  # of that arc
    shorter: Ints  # the node of the longest proper suffix
    backoff: Floats  # the weight of going there


class Words(NamedTuple):
    """How labels spell words. After the last label comes one for the end of the string."""

    starts_word: Ints  # by label
    spelling_start: Ints  # by label: its symbols, in `spellings`
    spellings: Ints
    first_child: Ints  # the lexicon's trie
    symbol: Ints
    depth: Ints
    lookahead: Floats  # by node: the best unigram score of a word below it
    word_start: Ints  # by node: the words that end there, in `words`
    words: Ints
    model_word: Ints  # by word: its symbol in the n-gram model; then those of <unk> and </s>
    unknown_score: float  # the unigram score of <unk>
    symbol_score: float  # of each symbol of an unknown word; -inf if there can be none
    # By label: whether the next one must start a word. Pickles of version 0.1 lack this field.
    ends_word: Bools = np.zeros(0, bool)


class Scoring(NamedTuple):
    words: Words
    model: Automaton
    hot_words: Automaton
    model_weight: float
    word_bonus: float
    headroom: float  # an extension is tried if this much bonus would put it in the beam


@inline
def _child(first_child: Ints, symbols: Ints, node: int, symbol: int) -> int:
    low, high = first_child[node], first_child[node + 1]
    while low < high:
        middle = (low + high) >> 1
        if symbols[middle] == symbol:
            return middle
        low, high = (middle + 1, high) if symbols[middle] < symbol else (low, middle)
    return OUTSIDE


@inner
def _follow(automaton: Automaton, state: int, symbol: int) -> tuple[int, float]:
    """Return the state after a symbol, and the weight of getting there."""
    weight = 0.0
    while True:
        child = _child(automaton.first_child, automaton.symbol, state, symbol)
        if child != OUTSIDE:
            return child, weight + automaton.weight[child]
        if state == ROOT:
            return state, weight
        state, weight = int64(automaton.shorter[state]), weight + automaton.backoff[state]


@inline
def _extend(scoring: Scoring, prefix: Array, label: int, ending: int, is_break: bool) -> float:
    """Move a prefix's word states over a label, and return the change in its bonus.

    With `is_break`, its last word ends first, as the word numbered `ending` if that is known.
    While a word is unfinished, the bonus holds a guess at its score.
    """
    words, end = scoring.words, len(scoring.words.starts_word) - 1
    node, history, hot = int64(prefix["node"]), int64(prefix["history"]), int64(prefix["hot"])
    modelled = -(words.unknown_score if node == OUTSIDE else words.lookahead[node])
    bonus = 0.0
    if is_break and node != ROOT:
        if ending == NO_WORD and node != OUTSIDE:
            modelled += words.depth[node] * words.symbol_score
        symbol = words.model_word[-2 if ending == NO_WORD else ending]
        history, score = _follow(scoring.model, history, int64(symbol))
        hot, gain = _follow(scoring.hot_words, hot, int64(BREAK))
        node, modelled, bonus = ROOT, modelled + score, gain + scoring.word_bonus
    if label == end:
        modelled += _follow(scoring.model, history, int64(words.model_word[-1]))[1]
        bonus += _follow(scoring.hot_words, hot, -1)[1]
    for place in range(words.spelling_start[label], words.spelling_start[label + 1]):
        symbol = int64(words.spellings[place])
        hot, gain = _follow(scoring.hot_words, hot, symbol)
        bonus += gain
        if node == OUTSIDE:
            modelled += words.symbol_score
            continue
        depth, node = words.depth[node], _child(words.first_child, words.symbol, node, symbol)
        if node == OUTSIDE:
            modelled += (depth + 1) * words.symbol_score
    modelled += words.unknown_score if node == OUTSIDE else words.lookahead[node]
    prefix["node"], prefix["history"], prefix["hot"] = node, history, hot
    if not modelled > -np.inf:
        return -np.inf
    return max(-_LARGEST_GAIN, min(bonus + scoring.model_weight * modelled, _LARGEST_GAIN))


@inline
def _cell(table: Ints, prefixes: Array, key: int) -> int:
    """Return where a hash table holds the number of the prefix with this key, or would hold it."""
    cell = (key >> 20) & (len(table) - 1)
    while table[cell] >= 0 and prefixes[table[cell]]["key"] != key:
        cell = (cell + 1) & (len(table) - 1)
    return cell


@inline
def _mass_before(prefix: Array, label: int) -> float:
    """Return the probability of the alignments after which the label would be a new one."""
    return prefix["in_blank"] + (0.0 if prefix["label"] == label else prefix["in_label"])


@kernel
def prefix_search(
    frames: Floats,
    blank: int,
    scoring: Scoring,
    least_share: float,
    beam: Array,
    candidates: Array,
    priority: Floats,
    heap: Ints,
    table: Ints,
    chances: Floats,
    trail: Ints,
) -> tuple[int, float, bool]:
    """Leave the best whole strings in `beam`, whose first prefix is the empty one at the start.

    Returns how many there are, the log of the factor that their probabilities lack, and whether
    the beam always had room to spare. Each row of `trail` is (parent row, label, word).
    `candidates` has one place more than the beam, in which each extension is tried. Once the beam
    has been full, a prefix is also dropped if it has under `least_share` of the best one's mass.
    """
    steps, end, width, words = len(frames), frames.shape[1], len(beam), scoring.words
    size, written, log_scale, had_room = 1, 0, float64(0), True
    headroom = np.exp(scoring.headroom)
    for step in range(steps + 1):
        # A last step, on which only the end label is possible, finishes each prefix.
        leader = end
        if step < steps:
            leader = 0
            for label in range(end):
                leader = label if frames[step, label] > frames[step, leader] else leader
            log_scale += frames[step, leader]
        for label in range(end):
            is_live = step < steps and log_scale > -np.inf
            chances[label] = (
                math.exp(float64(frames[step, label]) - frames[step, leader]) if is_live else 0.0
            )
        chances[end] = step == steps

        # Each prefix stays as it is, and takes in the extension of its parent that equals it.
        table[:] = -1
        for number in range(size):
            table[_cell(table, beam, beam[number]["key"])] = number
        count, best, share = 0, 0.0, 0.0 if had_room else least_share
        for number in range(size):
            prefix, mass = beam[number], beam[number]["in_label"]
            parent = table[_cell(table, beam, prefix["parent_key"])]
            if parent >= 0:
                mass += prefix["factor"] * _mass_before(beam[parent], prefix["label"])
            candidates[count] = prefix
            stayed = candidates[count]
            stayed["in_blank"] = (prefix["in_blank"] + prefix["in_label"]) * chances[blank]
            stayed["in_label"] = mass * chances[prefix["label"]]
            priority[count] = -(stayed["in_blank"] + stayed["in_label"])
            best = max(best, -priority[count])
            if -priority[count] > share * best:
                count = push(heap, count, priority, count)
        spare = count
        floor = max(share * best, -priority[heap[0]] if count == width else 0.0)

        # The likeliest label goes first, since it raises the floor for the others.
        for turn in range(end + 1):
            label = leader if turn == 0 else 0 if turn == leader else turn
            chance, start = chances[label], int64(words.starts_word[label])
            if label == blank or chance * headroom <= floor:
                continue
            for number in range(size):
                prefix = beam[number]
                mass, node = chance * _mass_before(prefix, label), prefix["node"]
                if mass * headroom <= floor:
                    continue
                rule = ALWAYS if words.ends_word[prefix["label"]] else start
                # The ways to read the label are numbered: within a word, then after each word.
                first = last = 0
                if rule != NEVER and node > ROOT:
                    first, last = words.word_start[node], words.word_start[node + 1]
                for way in range(first - (rule != ALWAYS), max(last, first + (rule == ALWAYS))):
                    word = words.words[way] if first <= way < last else NO_WORD
                    candidates[spare] = prefix
                    new = candidates[spare]
                    gain = _extend(scoring, new, label, word, way >= first)
                    factor = math.exp(gain) if gain else 1.0
                    key = mix(mix(prefix["key"], int64(label)), int64(word))
                    if mass * factor <= floor or table[_cell(table, beam, key)] >= 0:
                        continue
                    new["in_blank"], new["in_label"] = 0.0, mass * factor
                    new["bonus"], new["factor"] = prefix["bonus"] + gain, factor
                    new["key"], new["parent_key"] = key, prefix["key"]
                    new["label"], new["word"], new["trail"] = label, word, ~prefix["trail"]
                    priority[spare], freed = -mass * factor, count + 1
                    if count == width:
                        freed = heap[0]
                        count = drop_top(heap, count, priority)
                    count, spare = push(heap, count, priority, spare), freed
                    best = max(best, float64(mass * factor))
                    floor = max(share * best, -priority[heap[0]] if count == width else 0.0)

        size, had_room = 0, had_room and count < width
        for slot in heap[:count]:
            if -priority[slot] <= share * best:
                continue
            beam[size] = candidates[slot]
            prefix, size = beam[size], size + 1
            prefix["in_blank"] /= best
            prefix["in_label"] /= best
            if prefix["trail"] < 0:
                written += 1
                trail[written, 0], trail[written, 1] = ~prefix["trail"], prefix["label"]
                trail[written, 2], prefix["trail"] = prefix["word"], written
        if size == 0:
            break
        log_scale += math.log(best)
    return size, log_scale, had_room


@kernel
def read_trail(trail: Ints, row: int, found: Ints) -> int:
    """Write the (label, word) pairs that lead to a row, last first. Returns how many."""
    count = 0
    while row > 0:
        found[count, 0], found[count, 1] = trail[row, 1], trail[row, 2]
        row, count = trail[row, 0], count + 1
    return count
