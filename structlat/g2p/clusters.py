"""Classes of letters or phones, found from their neighbours alone, in any script."""

import numpy as np

from structlat.ragged import Floats, Ints, Ragged

_MOST_SYMBOLS = 256  # rarer symbols share the class of the rarest kept


def _bigrams(rows: Ragged, symbols: int) -> tuple[Ints, Floats]:
    """Return each symbol's rank by frequency, and bigram counts by rank, with the edge last."""
    order = np.argsort(-np.bincount(rows.values, minlength=symbols), kind="stable")
    kept = min(symbols, _MOST_SYMBOLS)
    rank = np.minimum(np.argsort(order), kept - 1)
    text = np.insert(rank[rows.values], rows.offsets, kept)
    counts = np.bincount(text[:-1] * (kept + 1) + text[1:], minlength=(kept + 1) ** 2)
    return rank, counts.reshape(kept + 1, kept + 1).astype(np.float64)


def vowels(rows: Ragged, symbols: int) -> Ints:
    """Split symbols into two sets that tend to alternate; the smaller one acts as the vowels.

    The split is the sign of the eigenvector of the normalised adjacency matrix with the lowest
    eigenvalue.
    """
    if symbols < 2:
        return np.zeros(symbols, np.int32)
    rank, counts = _bigrams(rows, symbols)
    adjacent = (counts + counts.T)[:-1, :-1]
    np.fill_diagonal(adjacent, 0)
    degree = adjacent.sum(1)
    scale = 1 / np.sqrt(degree + 1)
    side = np.linalg.eigh(adjacent * scale * scale[:, None])[1][:, 0] > 0
    sizes = [np.exp(_entropy(degree[side == value])) for value in (False, True)]
    return (side == (sizes[1] <= sizes[0]))[rank].astype(np.int32)


def _entropy(counts: Floats) -> float:
    shares = counts / max(counts.sum(), 1)
    return -float(_x_log_x(shares).sum())


def _x_log_x(counts: Floats) -> Floats:
    return counts * np.log(np.maximum(counts, 1e-12))


def classes(rows: Ragged, symbols: int, count: int) -> Ints:
    """Find the classes that best fit a class bigram model, by Kneser and Ney's exchange method."""
    if symbols <= count:
        return np.arange(symbols, dtype=np.int32)
    rank, counts = _bigrams(rows, symbols)
    kept, options = len(counts) - 1, np.eye(count + 1)
    member = options[[*np.minimum(np.arange(kept), count - 1), count]]
    for _ in range(10):
        before = member.copy()
        for symbol in range(kept):
            member[symbol] = 0
            chosen = options[:count, :, None]
            pairs = (
                member.T @ counts @ member
                + chosen * (counts[symbol] @ member)
                + (chosen * (counts[:, symbol] @ member)).transpose(0, 2, 1)
                + chosen * chosen.transpose(0, 2, 1) * counts[symbol, symbol]
            )
            likelihood = _x_log_x(pairs).sum((1, 2)) - 2 * _x_log_x(pairs.sum(2)).sum(1)
            member[symbol, likelihood.argmax()] = 1
        if (member == before).all():
            break
    return member.argmax(1)[rank].astype(np.int32)
