"""PyTorch's tensors as input. Whoever has one has imported PyTorch, so this never does."""

import sys
from typing import Any


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_torch_device(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "device", ()))


def on_host(value: Any) -> Any:
    """A tensor as an array, wherever it lies and whether or not it has gradients."""
    if not is_tensor(value):
        return value
    tensor = value.detach().cpu()
    # NumPy lacks most of the short floats.
    is_short = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if is_short else tensor).numpy(force=True)
