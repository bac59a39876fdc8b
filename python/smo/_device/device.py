"""A PyTorch device: the way there and back, and work in pieces that fit its memory."""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from numpy.typing import NDArray
from torch import Tensor

from smo._threads import lock_of

Result = TypeVar("Result")

#: The most numbers in a temporary tensor: enough for a product to outlast its launch many times.
_GREATEST_PIECE = 2**26
_LEAST_PIECE = 2**12
#: Only some back ends raise an error of its own type.
_OUT_OF_MEMORY = ("out of memory", "allocate memory", "not enough memory", "invalid buffer size")


class Device:
    def __init__(self, name: Any) -> None:
        try:
            probe = torch.ones(1, dtype=torch.float32, device=name)
            probe.cpu()
            has_float64 = _widens(probe)
        except (AssertionError, ImportError, RuntimeError) as error:
            if _is_out_of_memory(error):
                raise MemoryError(f"The device {str(name)!r} has no memory left.") from error
            reason = str(error).partition("\n")[0].partition(". ")[0]
            raise ValueError(f"PyTorch cannot use device={str(name)!r}: {reason}") from error
        #: With its index, since each thread has a current one of its own.
        self.place = probe.device
        self.piece = _GREATEST_PIECE
        #: Tensors that are kept only for speed, by their owners.
        self.spare: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        #: Where float64 is computed instead, if not here.
        self.host: Device | None = None if has_float64 else Device("cpu")
        self._name = sys.intern(str(self.place))  # One object for each device, to lock.

    def __reduce__(self) -> tuple[Any, ...]:
        return Device, (self.place,)

    @property
    def wide(self) -> "Device":
        """The one for float64."""
        return self.host or self

    def run(self, work: Callable[[], Result]) -> Result:
        """`work()`, again and again in smaller pieces while it runs out of memory.

        Threads take turns on a device, since Apple's back end is not safe among them, and so that
        only one piece exists at a time.
        """
        kind = self.place.type
        casts = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
        with lock_of(self._name), torch.autocast(kind, enabled=False) if casts else nullcontext():
            while True:
                try:
                    return work()
                except RuntimeError as error:
                    if not _is_out_of_memory(error):
                        raise
                    if self.piece <= _LEAST_PIECE:
                        raise MemoryError(
                            f"The device {str(self.place)!r} has too little free memory for this "
                            "data. Free some, pass X as float32, or use device='cpu'."
                        ) from error.with_traceback(None)  # Which would keep the tensors alive.
                self.piece //= 4
                self.spare.clear()

    def pieces(self, count: int, each: int) -> Iterator[slice]:
        """Equal parts of `count` items that each take that many numbers."""
        parts = -(-count // max(1, self.piece // max(1, each)))
        return (slice(k * count // parts, (k + 1) * count // parts) for k in range(parts))

    @staticmethod
    def tensor_of(array: NDArray[Any]) -> Tensor:
        """On the host, in the array's own memory if PyTorch allows."""
        if not (array.flags.writeable and array.flags.aligned) or min(array.strides) < 0:
            array = array.copy()
        return torch.from_numpy(array)

    def upload(self, array: NDArray[Any], *, copy: bool = False, briefly: bool = False) -> Tensor:
        """Without `copy` it may share the array's memory, and must not be written to.

        One that is needed only `briefly`, by this thread, need not wait for earlier work. CUDA has
        read a pageable array by the time that the call returns, but Apple's back end may not have.
        """
        hurries = briefly and self.place.type == "cuda"
        return self.tensor_of(array).to(self.place, non_blocking=hurries, copy=copy)

    def download(self, tensor: Tensor, *, briefly: bool = False) -> NDArray[Any]:
        """An array that is needed only `briefly` can lie in pinned memory, which fills faster."""
        if briefly and self.place.type == "cuda":
            pinned = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)
            tensor = pinned.copy_(tensor)
        array: NDArray[Any] = tensor.cpu().numpy()
        return array


def _widens(probe: Tensor) -> bool:
    try:
        probe.double()
    except (RuntimeError, TypeError) as error:
        if _is_out_of_memory(error):
            raise
        return False
    return True


def _is_out_of_memory(error: Exception) -> bool:
    text = str(error).lower()
    return isinstance(error, torch.OutOfMemoryError) or any(s in text for s in _OUT_OF_MEMORY)
