"""Choosing the layer of a pretrained network whose frames tell the phones apart best."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from structlat.errors import StructlatWarning, note
from structlat.io.sound.sounds import RATE
from structlat.io.speech.recordings import Recording, span_of
from structlat.pretrained.hub import NetworkSource, latest_revision
from structlat.ragged import Floats, Ints
from structlat.speech.align.utterance import Utterance
from structlat.speech.audio.encoder import SpeechNetwork, open_network
from structlat.speech.audio.front_ends import FRAME_SHIFT, Mfcc, read_samples
from structlat.speech.inputs import duration_of
from structlat.speech.training.corpus import Setup
from structlat.speech.training.first_alignment import align_first, path_of

_TRAINED, _SCORED = 100.0, 45.0  # seconds of speech
_LONGEST = 60.0  # seconds of one excerpt that are encoded
_HELD_OUT = 4  # one speaker in so many, if there is no dev set
_MOST_TRIED = 12  # layers
_RIDGE = 0.1


def choose_layer(
    setup: Setup, source: NetworkSource, train: Sequence[Recording], dev: Sequence[Recording]
) -> int:
    """Fit a linear classifier of frames to each layer, and return the layer that is best on dev.

    The frames get their phones from a quick alignment on MFCCs.
    """
    note("Choosing the encoder's layer.")
    network = open_network(source.name, None, latest_revision(source.name, "speech"))
    layers = tuple(range(1, network.depth + 1, -(-network.depth // _MOST_TRIED)))
    if not dev:
        train, dev = _hold_out(train)
    train, dev = _sample(train, _TRAINED), _sample(dev, _SCORED)
    options = replace(setup.options, random_features=0)
    on_mfccs = setup._replace(options=options, front_end=Mfcc(), substates=3, skips=False)
    # Training itself will name any recording that cannot be used.
    with warnings.catch_warnings(action="ignore", category=StructlatWarning):
        _, utterances = align_first(on_mfccs, [*train, *dev], perturb=False)
    is_dev = set(map(id, dev))
    scored: dict[bool, list[tuple[Floats, Ints]]] = {True: [], False: []}
    for utterance in utterances:
        if utterance.path:
            scored[utterance.origin in is_dev].append(_label(network, layers, utterance))
    parts = scored[False] or scored[True], scored[True] or scored[False]
    (frames, phones), held_out = (map(np.concatenate, zip(*part, strict=True)) for part in parts)
    dev_frames, dev_phones = held_out
    accuracies = [
        np.mean(_classify(frames[:, n], phones, dev_frames[:, n]) == dev_phones)
        for n in range(len(layers))
    ]
    listing = ", ".join(f"{n}: {share:.1%}" for n, share in zip(layers, accuracies, strict=True))
    note(f"Held-out frames with the right phone, by layer: {listing}.")
    return layers[int(np.argmax(accuracies))]


def _hold_out(excerpts: Sequence[Recording]) -> tuple[list[Recording], list[Recording]]:
    """Hold out some speakers or, if there is only one, some excerpts."""
    has_speakers = len({excerpt.speaker for excerpt in excerpts}) > 1
    keys = [excerpt.speaker if has_speakers else n for n, excerpt in enumerate(excerpts)]
    held_out = set(list(dict.fromkeys(keys))[1::_HELD_OUT])
    pairs = list(zip(excerpts, keys, strict=True))
    return [e for e, key in pairs if key not in held_out], [e for e, k in pairs if k in held_out]


def _sample(excerpts: Sequence[Recording], seconds: float) -> list[Recording]:
    sample: list[Recording] = []
    for index in np.random.default_rng(0).permutation(len(excerpts)):
        if seconds > 0:
            sample.append(excerpt := excerpts[index])
            span = span_of(excerpt) or (0, duration_of(excerpt, Mfcc()))
            seconds -= min(span[1] - span[0], _LONGEST)
    return sample


def _label(
    network: SpeechNetwork, layers: tuple[int, ...], utterance: Utterance
) -> tuple[Floats, Ints]:
    """Return the frames (frames, layers, width) of an excerpt's start, and their phones."""
    samples, _ = read_samples(utterance.features.recording)
    frames = network.encode(samples[: int(_LONGEST * RATE)], layers)
    rows = (np.arange(len(frames)) + 0.5) * network.step / RATE / FRAME_SHIFT
    pdfs = path_of(utterance).pdfs.take(rows.astype(int), mode="clip")
    return frames, pdfs // utterance.search.numbers.hmm.substates


def _classify(frames: Floats, phones: Ints, unseen: Floats) -> Ints:
    """Classify the unseen frames by linear discriminant analysis."""
    frames, unseen = frames.astype(np.float32), unseen.astype(np.float32)
    centre, scale = frames.mean(0), frames.std(0) + 1e-6
    frames, counts = (frames - centre) / scale, np.bincount(phones) + 1e-3
    means = np.eye(len(counts), dtype=np.float32)[phones].T @ frames / counts[:, None]
    within = (frames.T @ frames - (means.T * counts) @ means) / len(frames)
    weights = np.linalg.solve(within + _RIDGE * np.eye(len(within)), means.T)
    biases = np.log(counts) - (means * weights.T).sum(1) / 2
    return ((unseen - centre) / scale @ weights + biases).argmax(1)
