"""`chain_loss` and `CRF`, against pytorch-crf and enumeration."""

import copy
import pickle
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import torch
import torchcrf
from pytest import approx
from torch.autograd import gradcheck
from torch.testing import assert_close

from structlat import StructlatError, decode, registry
from structlat.torch import CRF, chain_loss
from tests.oracle import chunk_errors, levenshtein

pytestmark = pytest.mark.filterwarnings("ignore:where received a uint8")

TAGS = ["O", "B-X", "I-X"]
COSTS = [[0, 1, 2], [3, 0, 0.5], [1, 1, 0]]
LOSSES = {
    "hamming": ("hamming", lambda a, b: sum(map(str.__ne__, a, b))),
    "costs": (
        COSTS,
        lambda a, b: sum(COSTS[TAGS.index(x)][TAGS.index(y)] for x, y in zip(a, b, strict=True)),
    ),
    "edit": ("edit", levenshtein),
    "f2": ("f2", lambda a, b: np.dot(chunk_errors(b, [a]), [2 - 0.32, 0.32])),
    "function": (lambda a, b: 2.5 * (a != b), lambda a, b: 2.5 * (a != b)),
}


def batch(seed=0, size=4, steps=7, tags=3, dtype=torch.float32):
    torch.manual_seed(seed)
    emissions = (2 * torch.randn(size, steps, tags, dtype=dtype)).requires_grad_()
    mask = torch.arange(steps) < torch.randint(1, steps + 1, (size, 1))
    return emissions, torch.randint(tags, (size, steps)), mask


def value_and_gradients(crf, emissions, *arguments, **options):
    value = crf(emissions, *arguments, **options)
    weights = torch.linspace(1, 2, value.numel()).reshape(value.shape)
    return value, torch.autograd.grad(value, [emissions, *crf.parameters()], weights)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
@pytest.mark.parametrize(("batch_first", "tags"), [(True, 1), (False, 9), (True, 50)])
def test_it_equals_pytorch_crf_and_loads_its_weights(batch_first, tags, reduction):
    theirs, ours = torchcrf.CRF(tags, batch_first), CRF(tags, batch_first)
    torch.nn.init.normal_(theirs.transitions)
    ours.load_state_dict(theirs.state_dict())
    given = [x if batch_first else x.transpose(0, 1) for x in batch(tags=tags)]
    for arguments in (given, given[:2]):
        found, expected = (
            value_and_gradients(m, *arguments, reduction=reduction) for m in (ours, theirs)
        )
        assert_close(found, expected, atol=1e-4, rtol=0)
    assert ours.decode(given[0], given[2].byte()) == theirs.decode(given[0], given[2])
    assert repr(ours) == repr(theirs)


@pytest.mark.parametrize("loss", LOSSES)
def test_values_against_enumeration(loss):
    emissions, tags, _ = batch(size=3, steps=2)
    transitions, (named, errors) = torch.randn(3, 3), LOSSES[loss]
    paths, expected = list(product(range(3), repeat=2)), []
    for scored, true in zip(emissions.detach(), tags.tolist(), strict=True):
        scores = np.array([scored[0, a] + transitions[a, b] + scored[1, b] for a, b in paths])
        names = [tuple(TAGS[tag] for tag in path) for path in [true, *paths]]
        costs = 3 * np.array([errors(names[0], other) for other in names[1:]])
        bad, good, right = (
            (scores + costs).max(),
            (scores - costs).max(),
            scores[paths.index(tuple(true))],
        )
        expected.append([bad - right, bad - scores.max(), bad - good, scores.max() - right])
    for surrogate, values in zip(
        ["hinge", "ramp", "ramp-both", "perceptron"], np.transpose(expected), strict=True
    ):
        found = chain_loss(
            emissions, transitions, tags, None, surrogate, named, labels=TAGS, loss_scale=3
        )
        assert found.tolist() == approx(values, abs=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("surrogate", sorted(set(registry.SURROGATES) - {"probit-unbiased"}))
def test_gradcheck(surrogate, loss):
    emissions, tags, mask = batch(1, size=2, steps=4, dtype=torch.float64)
    mask[:], tags[0, 1] = torch.tensor([1, 1, 0, 1]), -100
    chain = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in [(3, 3), 3, 3]
    ]

    def values(emissions, transitions, start, end):
        torch.manual_seed(0)
        options = {"start": start, "end": end, "labels": TAGS, "loss_scale": 3}
        return chain_loss(emissions, transitions, tags, mask, surrogate, LOSSES[loss][0], **options)

    assert gradcheck(values, (emissions, *chain))


def test_unbiased_probit_estimates_the_gradient_of_the_expected_loss():
    torch.manual_seed(0)
    emissions, tags = torch.zeros(1, 1, 2, requires_grad=True), torch.zeros(8, 1, dtype=int)
    for _ in range(600):
        chain_loss(
            emissions.expand(8, 1, 2), None, tags, None, "probit-unbiased", noise=1
        ).mean().backward()
    # The margin has the noise of two emissions, two starts and two ends.
    assert (emissions.grad / 600).ravel().tolist() == approx(
        np.array([-1, 1]) / np.sqrt(12 * np.pi), abs=0.03
    )


@pytest.mark.parametrize("surrogate", ["log", "ramp-both"])
def test_holes_and_minus_100_leave_tokens_out(surrogate):
    crf, (emissions, tags, _) = CRF(3, True, surrogate=surrogate, loss_scale=3), batch(size=2)
    kept = torch.tensor([[0, 1, 0, 0, 1, 1, 0], [1, 0, 1, 0, 0, 0, 1]]).bool()
    dense = emissions[kept].reshape(2, 3, 3), tags[kept].reshape(2, 3)
    value, (by_token, *rest) = value_and_gradients(crf, *dense, reduction="token_mean")
    expected = value, (torch.zeros(2, 7, 3).masked_scatter(kept[..., None], by_token), *rest)
    holed = emissions.masked_fill(~kept[..., None], torch.nan)
    assert_close(value_and_gradients(crf, holed, tags, kept.long(), "token_mean"), expected)
    skipping = tags.masked_fill(~kept, -100)
    assert_close(value_and_gradients(crf, holed, skipping, None, "token_mean"), expected)
    assert crf.decode(holed, kept) == crf.decode(dense[0])
    assert crf(emissions, tags, torch.zeros(2, 7), "none").tolist() == [0, 0]


def test_marginals_k_best_and_constraints():
    crf, (emissions, _, _) = (
        CRF(3, labels=dict(enumerate(TAGS)), scheme="iob2"),
        batch(size=4, steps=1),
    )
    crf.load_state_dict(torchcrf.CRF(3).state_dict())
    mask = torch.tensor([[1], [0], [1], [1]])
    [ranked], expected = crf.k_best(emissions, 100, mask), torch.zeros(4, 1, 3)
    assert len(ranked) == 13 and [ranked[0][0]] == crf.decode(emissions, mask)
    for (first, second, third), log_probability in ranked:
        tags = torch.tensor([[first], [0], [second], [third]])
        assert crf(emissions, tags, mask).item() == approx(log_probability, abs=1e-5)
        expected[[0, 2, 3], 0, [first, second, third]] += np.exp(log_probability)
    assert_close(crf.marginals(emissions, mask), expected)
    assert_close(expected.sum(2), mask.float())
    for twin in (copy.deepcopy(crf), pickle.loads(pickle.dumps(crf))):
        assert twin.k_best(emissions, 100, mask) == [ranked]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(dtype):
    (emissions, tags, mask), crf = batch(dtype=dtype), CRF(3, True).to(dtype)
    value, gradients = value_and_gradients(crf, emissions, tags, mask)
    assert {gradient.dtype for gradient in gradients} == {dtype}
    assert_close(value, copy.deepcopy(crf).float()(emissions.float(), tags, mask))
    found = decode.viterbi(
        emissions, crf.transitions, start=crf.start_transitions, end=crf.end_transitions, mask=mask
    )
    assert [item.path.tolist() for item in found] == crf.decode(emissions, mask)


def test_tensors_of_another_device_come_back_on_it(other_device):
    given, crf = batch(), CRF(3, True)
    expected = crf(*given, "token_mean")
    emissions, tags, mask = (x.detach().to(other_device) for x in given)
    value = crf.to(other_device)(emissions.requires_grad_(), tags, mask, "token_mean")
    value.backward()
    results = value, emissions.grad, crf.transitions.grad, crf.marginals(emissions, mask)
    assert {x.device.type for x in results} == {other_device}
    assert value.item() == approx(expected.item())


def test_inside_a_compiled_model():
    crf, given = CRF(3, True), batch()
    assert_close(torch.compile(crf, backend="eager")(*given), crf(*given))


def test_importing_structlat_does_not_import_torch():
    program = "import sys; from structlat import *; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def changed(tensor, value):
    tensor = tensor.detach().clone()
    tensor[2, 0] = value
    return tensor


@pytest.mark.parametrize("surrogate", ["log", "hinge"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e, t: (changed(e, torch.nan), t), "emissions of batch item 2 must not hold NaN"),
        (lambda e, t: (e, changed(t, 3)), "tags of batch item 2 must hold labels from 0 to 2"),
        (lambda e, t: (e, changed(t, 2)), r"batch item 2 are forbidden.*\['I-X', 'O'"),
        (lambda e, t: (e, t.T), r"tags must have the shape \(4, 7\)"),
        (lambda e, t: (e[0], t), r"\(batch, steps, tags\), not \(7, 3\)"),
        (lambda e, t: (e[..., :2], t), r"shape \(any, any, 3\)"),
        (lambda e, t: (e, t.float()), "whole numbers"),
    ],
)
def test_bad_input(change, message, surrogate):
    crf, (emissions, tags, _) = (
        CRF(3, True, labels=TAGS, scheme="iob2", surrogate=surrogate),
        batch(),
    )
    with pytest.raises(StructlatError, match=message):
        crf(*change(emissions, 0 * tags))


def test_bad_settings():
    emissions, tags, _ = batch()
    for options, message in [
        ({"loss": "f1"}, "needs `labels`"),
        ({"surrogate": "soft"}, "unknown surrogate"),
        ({"surrogate": "probit", "noise": 0}, "noise must be positive"),
        ({"surrogate": "ramp", "loss": lambda a, b: -1}, "on batch item 0"),
    ]:
        with pytest.raises(StructlatError, match=message):
            chain_loss(emissions, None, tags, **options)
    with pytest.raises(StructlatError, match="tags of batch item 1 must have one label for each"):
        chain_loss(emissions[:2], None, [[0] * 7, [0] * 6])
