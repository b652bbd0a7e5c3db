"""A CRF layer's forward and backward pass, beside pytorch-crf's."""

from functools import partial
from pathlib import Path

import torch
import torchcrf

from recipes.benchmark.measure import heading, interleaved, row
from structlat.torch import CRF

BATCH, STEPS = 32, 100


def train_step(
    layer: torch.nn.Module, emissions: torch.Tensor, *tags_and_mask: torch.Tensor
) -> None:
    layer.zero_grad()
    emissions.grad = None
    (-layer(emissions, *tags_and_mask)).backward()


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    heading(f"CRF, {BATCH} × {STEPS} steps, in ms", "pytorch-crf")
    for tags in (9, 50):
        layers = CRF(tags, batch_first=True), torchcrf.CRF(tags, batch_first=True)
        emissions = torch.randn(BATCH, STEPS, tags, requires_grad=True)
        gold, mask = torch.randint(tags, (BATCH, STEPS)), torch.ones(BATCH, STEPS, dtype=torch.bool)
        steps = (partial(train_step, layer, emissions, gold, mask) for layer in layers)
        ours, theirs = interleaved(*steps, rounds=10, repeats=5)
        row(f"forward and backward, {tags} tags", 1e3 * ours, 1e3 * theirs)
