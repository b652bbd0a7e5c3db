import numpy as np
import onnxruntime
import pytest
import torch
from torch.testing import assert_close

from structlat import StructlatError
from structlat.torch import CRF, operators

LABELS = ["O", "B-X", "I-X"]


def batch(size, steps, seed=0):
    torch.manual_seed(seed)
    mask = torch.rand(size, steps) < 0.7
    mask[0] = False
    return torch.randn(size, steps, 3, requires_grad=True), torch.randint(2, (size, steps)), mask


def layer(**options):
    crf = CRF(3, True, labels=LABELS, scheme="iob2", **options)
    for scores in crf.parameters():
        scores.detach().normal_()
    return crf


class Decoder(torch.nn.Module):
    def __init__(self, crf):
        super().__init__()
        self.crf = crf

    def forward(self, emissions, mask=None):
        return self.crf.best_tags(emissions, mask)


@pytest.mark.parametrize("options", [{}, {"surrogate": "ramp-both", "loss": "f1"}], ids=str)
def test_a_compiled_layer_has_one_graph_and_the_same_gradients(options):
    crf = layer(**options)
    compiled = torch.compile(crf, fullgraph=True, backend="aot_eager", dynamic=True)
    for emissions, tags, mask in batch(4, 6), batch(5, 9):
        found = []
        for function in crf, compiled:
            each = function(emissions, tags, mask, "none")
            total = each @ torch.arange(len(each), dtype=each.dtype)
            found.append([each, *torch.autograd.grad(total, [emissions, *crf.parameters()])])
        assert found[0][1].any()
        assert_close(*found)


def test_compiled_probit_draws_new_noise_at_each_call():
    compiled = torch.compile(layer(surrogate="probit"), fullgraph=True, backend="aot_eager")
    given = batch(4, 6)
    assert compiled(*given) != compiled(*given)


def test_a_loss_function_breaks_the_graph_and_cannot_be_exported():
    crf, given = layer(surrogate="hinge", loss=lambda a, b: a != b), batch(4, 6)
    assert_close(torch.compile(crf, backend="eager")(*given), crf(*given))
    with pytest.raises(StructlatError, match="the loss by its name"):
        torch.export.export(crf, given, strict=False)


def test_the_operators_describe_themselves_truly():
    (emissions, tags, mask), crf = batch(4, 6), layer()
    scores = emissions, crf.transitions, crf.start_transitions, crf.end_transitions
    settings = "log", "hamming", None, 1.0, 0.3, 0.8
    checks = "test_schema", "test_autograd_registration", "test_faketensor"
    for operator, arguments in [
        (operators.chain_loss, (*scores, tags, mask, None, *settings)),
        (operators.viterbi, (*(x.detach() for x in scores), mask)),
    ]:
        assert {*torch.library.opcheck(operator, arguments, test_utils=checks).values()} == {
            "SUCCESS"
        }


def test_an_exported_program_takes_other_sizes(tmp_path):
    crf, sizes = layer(), {0: torch.export.Dim("batch"), 1: torch.export.Dim("steps")}
    emissions, tags, mask = batch(4, 6)
    program, decoder = (
        torch.export.export(module, given, dynamic_shapes=[sizes] * len(given), strict=False)
        for module, given in [(crf, (emissions, tags, mask)), (Decoder(crf), (emissions, mask))]
    )
    torch.export.save(decoder, tmp_path / "decoder.pt2")
    emissions, tags, mask = batch(7, 11, seed=1)
    assert_close(program.module()(emissions, tags, mask), crf(emissions, tags, mask))
    found = torch.export.load(tmp_path / "decoder.pt2").module()(emissions, mask)
    assert [row[kept].tolist() for row, kept in zip(found, mask, strict=True)] == crf.decode(
        emissions, mask
    )
    assert (found[~mask] == -100).all()


@pytest.mark.parametrize("is_masked", [True, False])
def test_the_decoder_gives_the_same_tags_in_onnxruntime(is_masked, tmp_path):
    crf = layer()
    crf.batch_first = is_masked
    decoder, path = Decoder(crf).eval(), tmp_path / "decoder.onnx"
    example = batch(4, 6)[::2][: 1 + is_masked]
    sizes = [{0: "a", 1: "b"}] * len(example)
    torch.onnx.export(decoder, example, path, dynamo=True, dynamic_shapes=sizes)
    session = onnxruntime.InferenceSession(path)
    for seed, shape in enumerate([(1, 1), (2, 1), (3, 2), (7, 40), (2, 300)]):
        given = batch(*shape, seed)[::2][: 1 + is_masked]
        arrays = dict(zip(["emissions", "mask"], (x.detach().numpy() for x in given), strict=False))
        np.testing.assert_array_equal(session.run(None, arrays)[0], decoder(*given))
