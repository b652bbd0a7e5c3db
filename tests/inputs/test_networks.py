"""The CRF layer and the losses among the other tools of PyTorch and transformers."""

import tomllib
from itertools import product

import pytest
import torch
import transformers
from packaging.requirements import Requirement
from pytest import approx

from structlat import StructlatError, decode
from structlat.torch import CRF, chain_loss, ctc_loss
from tests.conftest import ROOT
from tests.inputs.test_encoders import bert


class BertWithCrf(transformers.BertPreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.bert, self.crf = transformers.BertModel(config), CRF(30)
        self.post_init()


def test_a_crf_in_a_pretrained_model_is_initialised_and_then_kept(tmp_path):
    model = BertWithCrf.from_pretrained(bert(tmp_path / "bert"))
    for scores in model.crf.parameters():
        assert type(scores) is torch.nn.Parameter and scores.requires_grad
        assert scores.abs().max() <= 0.1 and scores.std() > 0.02
        torch.nn.init.normal_(scores)
    model.save_pretrained(tmp_path / "tuned")
    loaded = BertWithCrf.from_pretrained(tmp_path / "tuned")
    torch.testing.assert_close(loaded.crf.state_dict(), model.crf.state_dict())


def test_a_crf_is_initialised_when_its_state_dict_is_given_memory():
    """This is how transformers 4 fills in the parameters that a checkpoint lacks."""
    with torch.device("meta"):
        crf = CRF(30)
    state = {name: torch.empty_like(x, device="cpu") for name, x in crf.state_dict().items()}
    crf.load_state_dict(state, assign=True)
    for scores in crf.parameters():
        assert type(scores) is torch.nn.Parameter and scores.requires_grad
        assert scores.abs().max() <= 0.1 and scores.std() > 0.02


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    "function",
    [
        lambda scores, tags, crf: crf(scores, tags),
        lambda scores, tags, crf: crf.marginals(scores),
        lambda scores, tags, crf: torch.tensor(crf.decode(scores)),
        lambda scores, tags, crf: chain_loss(scores, None, tags),
        lambda scores, tags, crf: ctc_loss(scores, tags, [2, 2], [1, 1]),
    ],
)
def test_tracing_is_refused(function):
    crf, tags = CRF(3).requires_grad_(False), torch.ones(2, 2, dtype=int)
    with pytest.raises(StructlatError, match="torch.jit.trace cannot record"):
        torch.jit.trace(lambda scores: function(scores, tags, crf), torch.randn(2, 2, 3))


@pytest.mark.parametrize(
    ("scheme", "roles"),
    [("iob2", "BI"), ("iob1", "BI"), ("ioe2", "IE"), ("ioe1", "IE"), ("bioes", "BIES")],
)
def test_open_ends_allow_just_the_windows_of_legal_sequences(scheme, roles):
    labels = ["O", *(f"{role}-{kind}" for role, kind in product(roles, "XY"))]
    transitions, start, end = decode.tag_constraints(labels, scheme)
    legal = decode.k_best(torch.zeros(4, len(labels)), transitions, 10_000, start=start, end=end)
    crf = CRF(len(labels), labels=labels, scheme=scheme, open_ends=True)
    emissions = torch.randn(2, 1, len(labels))
    [ranked] = crf.k_best(emissions, 100)
    assert {tuple(tags) for tags, _ in ranked} == {tuple(found.path[1:3]) for found in legal}
    for tags, log_probability in ranked:
        assert crf(emissions, torch.tensor(tags)[:, None]).item() == approx(log_probability, 1e-4)


def test_a_window_inside_an_entity_is_told_of_open_ends():
    options = {"labels": ["O", "B-X", "I-X"], "scheme": "iob2", "surrogate": "hinge", "loss": "f1"}
    emissions, tags = 9 * torch.eye(3)[[2, 0], None], torch.tensor([[2], [0]])
    with pytest.raises(StructlatError, match="open_ends=True"):
        CRF(3, **options)(emissions, tags)
    assert CRF(3, open_ends=True, **options)(emissions, tags).item() == approx(0, abs=1e-5)
    with pytest.raises(StructlatError, match="open_ends needs a `scheme`"):
        CRF(3, open_ends=True)


def test_ctc_loss_takes_pytorchs_arguments_in_their_order():
    log_probs = torch.randn(3, 2, 4).log_softmax(2)
    arguments = log_probs, torch.tensor([[1, 2], [3, 3]]), [3, 2], [2, 2], 0, "none"
    expected = torch.nn.functional.ctc_loss(*arguments, True)
    torch.testing.assert_close(ctc_loss(*arguments, True), expected)
    with pytest.raises(StructlatError, match="by name, as surrogate="):
        ctc_loss(*arguments, "hinge")


def test_ctc_loss_refuses_probabilities():
    with pytest.raises(StructlatError, match="holds probabilities"):
        ctc_loss(torch.randn(3, 4).softmax(1), torch.tensor([1]), 3, 1)


@pytest.mark.parametrize("extra", ["torch", "encoder"])
def test_no_torch_is_allowed_that_predates_numpy_2(extra):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needs = map(Requirement, project["optional-dependencies"][extra])
    [allowed] = [need.specifier for need in needs if need.name == "torch"]
    assert "2.2.2" not in allowed and torch.__version__ in allowed
