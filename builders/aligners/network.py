"""Training the network that `PhoneNetwork` runs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from builders.aligners.batches import SUBSTATES, Batches
from structlat.ragged import Floats
from structlat.speech.acoustic.network import CONTEXT, PhoneNetwork
from structlat.speech.audio.front_ends import NETWORK_BANDS
from structlat.text import ipa

_HIDDEN, _BOTTLENECK, _DILATIONS = 192, 48, (1, 2, 3)
_REACH = CONTEXT + sum(_DILATIONS)
_RATE = 3e-3


def _standardise(hidden: Tensor) -> Tensor:
    return functional.layer_norm(hidden, hidden.shape[-1:])


def _with_neighbours(frames: Tensor, count: int, step: int) -> Tensor:
    length = frames.shape[1] - step * (count - 1)
    return torch.cat([frames[:, n * step :][:, :length] for n in range(count)], 2)


def _as_matrix(layer: nn.Linear) -> Floats:
    return torch.vstack([layer.weight.T, layer.bias]).detach().half().float().numpy()


class Network(nn.Module):
    """A pdf's output weights are a linear function of its phone's features, plus some of its own.

    So phones that sound alike learn from each other, even if no language has them both.
    """

    def __init__(self, phones: Sequence[str]) -> None:
        super().__init__()
        self.first = nn.Linear(NETWORK_BANDS * (2 * CONTEXT + 1), _HIDDEN)
        self.layers = nn.ModuleList(nn.Linear(3 * _HIDDEN, _HIDDEN) for _ in _DILATIONS)
        self.bottleneck = nn.Linear(_HIDDEN, _BOTTLENECK)
        spoken = np.array([ipa.describe(phone, SUBSTATES) for phone in phones[1:]], np.float32)
        spoken = np.concatenate([spoken, 1 - spoken], 2)
        self.features = torch.tensor(np.concatenate([0 * spoken[:1], spoken]))
        self.directions = nn.Parameter(0.02 * torch.randn(*spoken.shape[1:], _BOTTLENECK + 1))
        self.own = nn.Parameter(torch.zeros(len(phones), SUBSTATES, _BOTTLENECK + 1))

    def outputs(self) -> Tensor:
        shared = torch.einsum("psf,sfw->psw", self.features, self.directions)
        return (shared + self.own).flatten(0, 1)

    def forward(self, frames: Tensor) -> Tensor:
        hidden = self.first(_with_neighbours(frames, 2 * CONTEXT + 1, 1)).relu()
        for layer, step in zip(self.layers, _DILATIONS, strict=True):
            change = layer(_with_neighbours(_standardise(hidden), 3, step)).relu()
            hidden = hidden[:, step:-step] + change
        outputs = self.outputs()
        return functional.linear(
            self.bottleneck(_standardise(hidden)), outputs[:, :-1], outputs[:, -1]
        )

    def export(self) -> PhoneNetwork:
        layers = np.array(list(map(_as_matrix, self.layers)))
        outputs = self.outputs().detach().numpy().T
        first, bottleneck = _as_matrix(self.first), _as_matrix(self.bottleneck)
        return PhoneNetwork(first, layers, np.array(_DILATIONS), bottleneck, outputs)


def train(network: Network, batches: Batches, steps: int) -> None:
    """Minimise the log loss of each frame's pdf, among those of its own source.

    The source's log priors are added to the scores, so the network learns likelihood ratios, and
    has no reason to tell the languages apart.
    """
    shared = [weights for weights in network.parameters() if weights is not network.own]
    groups = [{"params": shared}, {"params": [network.own], "weight_decay": 0.3}]
    optimiser = torch.optim.AdamW(groups, _RATE, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps, pct_start=0.1)
    for _ in trange(steps, desc="training the network", mininterval=30):
        frames, pdfs, log_priors = batches.draw()
        with torch.autocast("cpu", torch.bfloat16):
            scores = network(frames)
        wanted = pdfs[:, _REACH:-_REACH].flatten()
        loss = functional.cross_entropy((scores.float() + log_priors).flatten(0, 1), wanted)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2)
        optimiser.step()
        schedule.step()
