"""The losses and decoders inside PyTorch. See docs/torch.md.

The work is done by structlat's kernels on the CPU. Tensors of another device are copied, and
results and gradients come back on that device.
"""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError(
        "structlat.torch needs PyTorch: install structlat with its `torch` extra"
    ) from error

from structlat.torch.chain import chain_loss
from structlat.torch.crf import CRF
from structlat.torch.ctc import ctc_loss

__all__ = ["CRF", "chain_loss", "ctc_loss"]
