"""Running a torch network's linear layers on 8-bit integers, through onnxruntime.

Only those layers change, so any architecture works and nothing is traced. Each row of the input has
its own scale, so a word's rounding does not depend on the other sentences of its batch.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from structlat.extras import optional
from structlat.ragged import Floats

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# Without VNNI, a processor adds pairs of products in 16 bits, which larger weights would overflow.
_LARGEST_WEIGHT = 63
_NARROWEST = 256  # a narrower layer would gain no time
_FEWEST_ROWS = 32  # for a thread
_GRAPH = """
<ir_version: 9, opset_import: ["": 17]>
linear (float[rows, inputs] x) => (float[rows, outputs] y)
<float step = {0.007874016}, float tiny = {1e-12}, uint8 zero = {128}> {
    smoothed = Mul(x, smoothing)
    sizes = Abs(smoothed)
    largest = ReduceMax<axes = [1]>(sizes)
    row_scales = Add(largest, tiny)
    inverse = Reciprocal(row_scales)
    scaled = Mul(smoothed, inverse)
    rounded = QuantizeLinear(scaled, step, zero)
    sums = MatMulInteger(rounded, weights, zero)
    floats = Cast<to = 1>(sums)
    by_column = Mul(floats, column_scales)
    by_row = Mul(by_column, row_scales)
    y = Add(by_row, bias)
}
"""


def quantise_linear_layers(model: "Module", run_sample: Callable[[], object]) -> None:
    """Change the model in place. `run_sample` runs it once, to show which inputs are large."""
    torch = optional("torch", "encoder")
    largest: dict[Module, Floats] = {}

    def record(layer: "Module", inputs: "tuple[Tensor]") -> None:
        if layer.weight.isfinite().all() and inputs[0].isfinite().all():  # NaN marks a missing one
            largest[layer] = inputs[0].abs().flatten(0, -2).amax(0).numpy()

    layers = (m for m in model.modules() if type(m) is torch.nn.Linear)
    hooks = [m.register_forward_pre_hook(record) for m in layers if m.in_features >= _NARROWEST]
    run_sample()
    for hook in hooks:
        hook.remove()
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads)
    for layer, sizes in largest.items():
        bias = np.zeros(layer.out_features) if layer.bias is None else layer.bias.detach().numpy()
        multiply = _compile_layer(layer.weight.detach().numpy(), bias, sizes)

        def forward(inputs: "Tensor", multiply: Callable[[Floats], Floats] = multiply) -> "Tensor":
            rows = inputs.flatten(0, -2).contiguous().numpy()
            if (count := min(threads, len(rows) // _FEWEST_ROWS)) > 1:
                outputs = np.concatenate(list(pool.map(multiply, np.array_split(rows, count))))
            else:
                outputs = multiply(rows)
            return torch.from_numpy(outputs).unflatten(0, inputs.shape[:-1])

        layer.forward, layer.weight = forward, torch.nn.Parameter(torch.empty(0))


def _compile_layer(weights: Floats, bias: Floats, sizes: Floats) -> Callable[[Floats], Floats]:
    """`weights` is (outputs, inputs), and `sizes` has the largest value of each input.

    A few inputs are far larger than the rest, and would leave those no precision. So the weights
    take over part of their size, as in SmoothQuant (Xiao et al., 2023).
    """
    onnx, runtime = optional("onnx", "encoder"), optional("onnxruntime", "encoder")
    factors = np.sqrt(np.maximum(sizes / (sizes.mean() + 1e-12), 1))
    weights = weights * factors
    steps = np.abs(weights).max(1) / _LARGEST_WEIGHT + 1e-20
    floats = {"smoothing": 1 / factors, "column_scales": steps / 127, "bias": bias}
    constants = {name: values.astype(np.float32) for name, values in floats.items()}
    constants["weights"] = np.rint(weights / steps[:, None]).astype(np.int8).T
    graph = onnx.parser.parse_model(_GRAPH)
    graph.graph.initializer.extend(onnx.numpy_helper.from_array(v, n) for n, v in constants.items())
    options = runtime.SessionOptions()
    # Each layer would otherwise keep its own threads, and its own memory for results.
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    session = runtime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda rows: session.run(None, {"x": rows})[0]
