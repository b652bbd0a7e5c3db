import pytest


@pytest.fixture(scope="session")
def other_device():
    """PyTorch's lazy tensors are a device that every build has, and NumPy cannot read them."""
    from torch._lazy import ts_backend

    ts_backend.init()
    return "lazy"
