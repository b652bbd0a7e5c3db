"""Mark the exercises in a smartwatch's trace. Training sees their order, and never their times."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from sklearn.linear_model import LogisticRegression

from corpora.shoulder_exercises import EXERCISES, LONGEST, sessions
from structlat import SemiMarkov, StructuredModel, metrics

Trace = NDArray[np.float64]  # (seconds, values)


def load(split: str) -> tuple[list[Trace], list[list[str]]]:
    """Describe each second by each axis's mean and mean square, and by the products of two axes."""
    traces, upper = [], np.triu_indices(6)
    for signal, *_ in (made := sessions(split)):
        signal = np.concatenate([2 * signal[..., :3], np.tanh(signal[..., 3:])], 2)
        products = np.einsum("tsa,tsb->tab", signal, signal)[:, *upper] / signal.shape[1]
        traces.append(np.column_stack([signal.mean(1), products, np.ones(len(signal))]))
    return traces, [session.order for session in made]


def segment_features(trace: Trace, start: int, stop: int) -> NDArray[np.float64] | None:
    return np.append(trace[start:stop].sum(0) / 4, 1) if stop - start >= 3 else None


def baseline(traces: list[Trace], orders: list[list[str]], new: list[Trace]) -> list[list[str]]:
    """Share each trace evenly among its exercises, classify seconds, and smooth over five."""
    pairs = zip(traces, orders, strict=True)
    labels = [
        order[t * len(order) // len(trace)] for trace, order in pairs for t in range(len(trace))
    ]
    model = LogisticRegression(max_iter=2000).fit(np.concatenate(traces), labels)
    smoothed = (uniform_filter1d(model.predict_proba(trace), 5, axis=0) for trace in new)
    runs = (groupby(model.classes_[scores.argmax(1)].tolist()) for scores in smoothed)
    return [[label for label, run in each if len(list(run)) >= 3] for each in runs]


STRUCTURE = SemiMarkov(EXERCISES, segment_features, longest=LONGEST, latent=True)

if __name__ == "__main__":
    train, (traces, orders) = load("train"), load("test")
    found, marks = zip(*StructuredModel(STRUCTURE).fit(*train).predict_latent(traces), strict=True)
    for name, guesses in ("even shares", baseline(*train, traces)), ("latent times", list(found)):
        print(f"{name}: {metrics.error_rates(orders, guesses)['rate']:.2%} errors of order")
    ours = [label for z in marks for start, stop, label in z for _ in range(start, stop)]
    true = [label for session in sessions("test") for label in session.by_second]
    print(f"{np.mean(np.equal(ours, true)):.2%} of the seconds are marked rightly")
