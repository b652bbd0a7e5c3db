"""`ctc_loss`, against PyTorch's own and enumeration."""

import numpy as np
import pytest
import torch
from pytest import approx
from torch.autograd import gradcheck
from torch.nn import functional
from torch.testing import assert_close

from structlat import StructlatError, decode, losses, registry
from structlat.torch import ctc_loss
from tests.oracle import ctc_strings, levenshtein


def batch(frames=30, labels=6, blank=0, dtype=torch.float32):
    torch.manual_seed(0)
    log_probs = (2 * torch.randn(frames, 4, labels, dtype=dtype)).log_softmax(2).requires_grad_()
    targets = (torch.randint(1, labels, (4, frames // 3)) + blank) % labels
    return (
        log_probs,
        targets,
        [frames, frames - 1, frames // 2, 2],
        [frames // 3, 1, frames // 4, 0],
    )


def value_and_gradient(function, log_probs, *arguments, **options):
    value = function(log_probs, *arguments, **options)
    weights = torch.linspace(1, 2, value.numel()).reshape(value.shape).to(value)
    return value, torch.autograd.grad(value, log_probs, weights)


def check_equal(*arguments, **options):
    found, expected = (
        value_and_gradient(f, *arguments, **options) for f in (ctc_loss, functional.ctc_loss)
    )
    assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("blank", [0, 2, 5])
def test_it_equals_pytorchs(blank, reduction):
    log_probs, targets, frames, sizes = batch(blank=blank)
    joined = torch.cat([row[:size] for row, size in zip(targets, sizes, strict=True)])
    check_equal(log_probs, targets, frames, sizes, blank, reduction)
    check_equal(
        log_probs, joined.int(), torch.tensor(frames), torch.tensor(sizes), blank, reduction
    )
    check_equal(log_probs[:, 0], targets[0], torch.tensor(30), torch.tensor(10), blank, reduction)
    check_equal(log_probs, targets, [30, 0, 3, 2], sizes, blank, reduction, zero_infinity=True)


def test_long_and_confidently_wrong():
    log_probs, *rest = batch(600, dtype=torch.float64)
    check_equal((30 * log_probs).log_softmax(2), *rest, reduction="sum")


@pytest.mark.parametrize(
    "loss", ["edit", losses.Function(lambda a, b: levenshtein(tuple(a), tuple(b)), 500)]
)
def test_values_against_enumeration(loss):
    log_probs, targets, frames, sizes = batch(5, 4)
    expected = []
    for item, (steps, size) in enumerate(zip(frames, sizes, strict=True)):
        strings, target = (
            ctc_strings(log_probs[:steps, item].detach().numpy(), 0),
            tuple(targets[item, :size].tolist()),
        )
        scores = np.array([max(paths.values()) for paths in strings.values()])
        costs = 2 * np.array([levenshtein(string, target) for string in strings])
        bad, good, right = (scores + costs).max(), (scores - costs).max(), scores[costs.argmin()]
        expected.append([bad - right, bad - scores.max(), bad - good])
    for surrogate, values in zip(
        ["hinge", "ramp", "ramp-both"], np.transpose(expected), strict=True
    ):
        found = ctc_loss(
            log_probs,
            targets,
            frames,
            sizes,
            0,
            "none",
            surrogate=surrogate,
            loss=loss,
            loss_scale=2,
            jobs=2,
        )
        assert found.tolist() == approx(values, abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_a_function_sees_the_k_best_strings(seed):
    frames, seen = np.random.default_rng(seed).standard_normal((3, 9)), set()
    loss = losses.Function(lambda _, prediction: seen.add(tuple(prediction)) or 0, k=3)
    ctc_loss(torch.tensor(frames), torch.tensor([1]), 3, 1, surrogate="ramp", loss=loss)
    strings = ctc_strings(frames, 0)
    assert seen == {(1,), *sorted(strings, key=lambda string: -max(strings[string].values()))[:3]}


@pytest.mark.parametrize("loss", ["edit", lambda reference, prediction: reference != prediction])
@pytest.mark.parametrize("surrogate", sorted(set(registry.SURROGATES) - {"probit-unbiased"}))
def test_gradcheck(surrogate, loss):
    log_probs, targets, frames, sizes = batch(6, 3, dtype=torch.float64)

    def values(log_probs):
        torch.manual_seed(0)
        return ctc_loss(
            log_probs,
            targets[::3],
            [6, 4],
            [2, 1],
            0,
            "none",
            surrogate=surrogate,
            loss=loss,
            loss_scale=3,
        )

    assert gradcheck(values, log_probs[:, :2], fast_mode=surrogate != "log")


@pytest.mark.parametrize("surrogate", ["ramp-both", "probit", "probit-unbiased"])
def test_training_removes_the_errors(surrogate):
    torch.manual_seed(0)
    logits, target = (torch.randn(6, 3) / 3).requires_grad_(), torch.tensor([1, 1, 2])
    optimiser = torch.optim.SGD([logits], 0.1)
    for _ in range(200):
        optimiser.zero_grad()
        ctc_loss(logits, target, 6, 3, surrogate=surrogate).backward()
        optimiser.step()
    assert decode.ctc_best_path(logits).labels.tolist() == [1, 1, 2]


def test_half_precision_and_other_devices(other_device):
    log_probs, targets, *lengths = batch(dtype=torch.bfloat16)
    value, [gradient] = value_and_gradient(ctc_loss, log_probs, targets, *lengths)
    assert gradient.dtype == torch.bfloat16
    assert_close(value, ctc_loss(log_probs.float(), targets, *lengths))
    moved = log_probs.detach().float().to(other_device).requires_grad_()
    other, [gradient] = value_and_gradient(ctc_loss, moved, targets.to(other_device), *lengths)
    assert other.device.type == gradient.device.type == other_device
    assert other.item() == approx(value.item())


@pytest.mark.parametrize("surrogate", ["log", "ramp"])
def test_bad_input(surrogate):
    log_probs, targets, frames, sizes = batch()
    with_nan = log_probs.detach().clone()
    with_nan[14, 2, 3] = torch.nan
    for arguments, message in [
        ((log_probs, targets, [30, 30, 4, 2], sizes), "target of batch item 2 is longer than its"),
        ((with_nan, targets, frames, sizes), "log_probs of batch item 2 must not hold NaN"),
        ((log_probs, targets, [30, 31, 9, 2], sizes), "batch item 1 the length 31, but it has 30"),
        ((log_probs, targets, frames, [10, 11, 0, 0]), "batch item 1 the length 11"),
        ((log_probs, 0 * targets, frames, sizes), "batch item 0 holds the blank"),
        ((log_probs, targets.ravel(), frames, sizes), "add up to 18, but there are 40"),
        ((log_probs.transpose(0, 1), targets, frames, sizes), "batch has 30 items, but"),
        ((log_probs[None], targets, frames, sizes), r"\(frames, batch, labels\)"),
    ]:
        with pytest.raises(StructlatError, match=message):
            ctc_loss(*arguments, surrogate=surrogate)
    assert ctc_loss(with_nan, targets, [30, 30, 14, 2], sizes, surrogate=surrogate).isfinite()
