"""Making a model of new phones from the nearest phones of a trained one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from structlat.errors import StructlatError
from structlat.limits import MAX_PHONES
from structlat.ragged import Bools, Floats, Ints
from structlat.speech.acoustic.gmm import Gmm
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.acoustic.model import AcousticModel
from structlat.speech.acoustic.phone_sets import as_ipa
from structlat.text import ipa

_SPREAD = 0.3  # a phone that is further than the nearest by this share lends 1 / e as much
_RIDGE = 1.0
_LONG = 1.6  # how much longer a long phone lasts


def make_phone_loop(phones: Sequence[str], substates: int, skips: bool) -> Hmm:
    """Return an HMM whose tokens are these phones. It has silence as one more, at the end."""
    if not 0 < len(phones) <= MAX_PHONES:
        raise StructlatError(f"the lexicon has {len(phones):,} phones, and needs 1 to {MAX_PHONES}")
    variants = [[[phone]] for phone in range(len(phones))]
    return Hmm([*phones, ""], len(phones), True, substates, skips, list(phones), variants, [])


def lend_phones(lender: AcousticModel, sounds: Mapping[str, str | None]) -> AcousticModel:
    """Return a model of these phones. Those that the lender has stay as they are.

    `sounds` has each phone in IPA. One that is None starts as the average of all the phones.
    """
    own, size = lender.hmm, lender.hmm.substates
    hmm, known = make_phone_loop(list(sounds), size, own.skips), _describe_all(own)
    is_described = ~np.isnan(known[:, 0, 0])
    shares = np.zeros((len(hmm.phones), size, len(own.phones)))  # that each of the lender's lends
    gaps = np.zeros((len(hmm.phones), *known.shape[1:]))  # from the lent features to the wanted
    is_broad, stretch = np.zeros(len(hmm.phones), bool), np.ones(len(hmm.phones))
    for number, (phone, sound) in enumerate([*sounds.items(), ("", None)]):
        wanted = ipa.describe(sound or "", size)
        if phone in own.phones:
            shares[number, :, own.phones.index(phone)] = 1
        elif wanted is None or not is_described.any():
            shares[number, :, : own.silence], is_broad[number] = 1 / own.silence, True
        else:
            distances = ipa.measure_distances(wanted, known[is_described]).T
            least = distances.min(1, keepdims=True)
            nearness = np.exp((least - distances) / (_SPREAD * least + 1e-3))
            shares[number][:, is_described] = nearness / nearness.sum(1, keepdims=True)
            gaps[number] = wanted - np.einsum("sp,psf->sf", shares[number], np.nan_to_num(known))
            stretch[number] = _LONG if ipa.is_long(sound or "") else 1

    def mix(values: Floats) -> Floats:
        """Take the last axis from the lender's pdfs to the new ones."""
        by_phone = values.reshape(len(values), -1, size)
        return np.einsum("nsp,vps->vns", shares, by_phone).reshape(len(values), -1)

    network = lender.network
    if network:
        # What the lent phones lack is made up along each feature's own direction.
        rows = network.outputs.T.reshape(len(known), size, -1)[is_described]
        corrections = gaps.swapaxes(0, 1) @ _fit_directions(known[is_described], rows)
        outputs = mix(network.outputs) + corrections.swapaxes(0, 1).reshape(hmm.num_pdfs, -1).T
        network = replace(network, outputs=outputs.astype(np.float32))
    lengths = mix(own.expected_frames(lender.graph_weights)[None])[0] * stretch.repeat(size)
    graph_weights = hmm.weigh_stays(1 - 1 / lengths, lender.graph_weights[own.silence_index])
    nearest = (shares.argmax(2) * size + np.arange(size)).ravel()
    gmm = _lend_mixtures(lender.gmm, nearest, is_broad.repeat(size))
    return replace(lender, hmm=hmm, network=network).with_gmm(gmm, graph_weights)


def _describe_all(hmm: Hmm) -> Floats:
    """Return the features (phones, sub-states, features), or NaN for a phone that has none."""
    unknown = np.full((hmm.substates, len(ipa.WEIGHTS)), np.nan)
    described = (ipa.describe(sound or "", hmm.substates) for sound in as_ipa(hmm.phones))
    return np.array([unknown if features is None else features for features in described])


def _fit_directions(features: Floats, rows: Floats) -> Floats:
    """Regress rows (phones, sub-states, width) on the features, for each sub-state."""
    inputs = (features - features.mean(0)).swapaxes(0, 1)
    squares = inputs.swapaxes(1, 2) @ inputs + _RIDGE * np.eye(features.shape[2])
    return np.linalg.solve(squares, inputs.swapaxes(1, 2) @ rows.swapaxes(0, 1))


def _lend_mixtures(gmm: Gmm, nearest: Ints, is_broad: Bools) -> Gmm:
    """The frames are normalised, so a broad pdf is the density of all the lender's together."""
    weights, means, variances = gmm.moments()
    mean = (weights * means).sum(1).mean(1)
    variance = (weights * (variances + means**2)).sum(1).mean(1) - mean**2
    weights, means, variances = (array[..., nearest] for array in (weights, means, variances))
    means[..., is_broad], variances[..., is_broad] = mean[:, None, None], variance[:, None, None]
    return Gmm.from_moments(weights, means, variances)
