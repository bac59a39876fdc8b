"""A second device for machines that have none.

Its tensors claim to lie on PyTorch's meta device, and hide their numbers in a tensor on the CPU. As
on a GPU, they cannot meet the host's tensors in one operation, nor be read as arrays. A dispatch
mode holds for its own thread alone, so fits on this device need ``n_jobs=1``.
"""

from collections import Counter

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

PLACE = torch.device("meta")
aten = torch.ops.aten
PRODUCTS = (aten.mm.default, aten.addmm.default, aten._cdist_forward.default)


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, hidden):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, hidden.shape, hidden.stride(), dtype=hidden.dtype, device=PLACE
        )
        tensor.hidden = hidden
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        raise AssertionError(f"{operator} ran outside the simulation")


class Simulated(TorchDispatchMode):
    """`bits` is the length of the fraction that a float32 matrix product reads of each factor."""

    def __init__(self, *, has_float64=True, greatest_bytes=2**62, bits=23):
        super().__init__()
        self.has_float64, self.greatest_bytes, self.bits = has_float64, greatest_bytes, bits
        self.counts = Counter()
        self.most_distances = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        remote = [tensor for tensor in tensors if isinstance(tensor, Remote)]
        if remote and operator is not aten.copy_.default:
            strays = [t for t in tensors if not isinstance(t, Remote) and t.ndim > 0]
            assert not strays, f"{operator} got tensors on two devices"
        ends_there = kwargs["device"] == PLACE if kwargs.get("device") else bool(remote)
        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        if operator in PRODUCTS:
            self.counts["device" if remote else "host", tensors[0].dtype] += 1
        inner, options = tree_map_only(Remote, lambda tensor: tensor.hidden, (args, kwargs))
        if operator in PRODUCTS[:2] and remote and tensors[0].dtype == torch.float32:
            inner = (*inner[:-2], *map(self._shortened, inner[-2:]))
        result = operator(*inner, **options)
        if operator is aten._cdist_forward.default:
            self.most_distances = max(self.most_distances, result.numel())
        if remote and not ends_there:
            self.counts.update(waits=1, fetched=result.nbytes)
        if not ends_there:
            return result
        if args and operator._schema.is_mutable:
            return args[0]
        return tree_map_only(torch.Tensor, lambda new: self._placed(new, operator.is_view), result)

    def _shortened(self, factor):
        return (factor.view(torch.int32) & -(1 << 23 - self.bits)).view(torch.float32)

    def _placed(self, hidden, is_view):
        if hidden.dtype == torch.float64 and not self.has_float64:
            raise TypeError("This device does not support float64.")
        if hidden.nbytes > self.greatest_bytes and not is_view:
            self.counts["refusals"] += 1
            raise torch.OutOfMemoryError("The simulated device is out of memory.")
        return Remote(hidden)
