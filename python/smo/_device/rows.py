"""Checked rows on a device. They stand in for an array wherever the package passes X on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils.validation import validate_data

from smo._core import KernelKind
from smo._threads import lock_of
from smo._types import Data, Floats, Integers, Rows
from smo._validation.inputs import checked_rows, rows_of
from smo._validation.tensors import is_tensor

if TYPE_CHECKING:
    from torch import Tensor

    from smo._device.device import Device

_FLOATS = ("torch.float64", "torch.float32", "torch.float16", "torch.bfloat16")


class Formula(NamedTuple):
    """One of the kernels that a device has."""

    kind: KernelKind
    gamma: float
    degree: int
    coef0: float


@dataclass(frozen=True, eq=False)
class DeviceRows:
    """Some rows of a tensor. Choosing among them copies nothing."""

    device: "Device"
    #: In the caller's type of float. On ``device.wide``, unless the rows are only to be predicted.
    stored: "Tensor"
    numbers: Integers
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.numbers), self.stored.shape[1]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, chosen: Integers | slice) -> Self:
        return replace(self, numbers=self.numbers[chosen])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """A copy on the host."""
        wide, size = self.device.wide, self.stored.element_size()
        array = np.empty(self.shape, dtype or (np.float64 if size == 8 else np.float32))

        def fetch() -> None:
            for part in wide.pieces(*self.shape):
                rows = self.gather(part)
                array[part] = wide.download(rows if size == 8 else rows.float())

        wide.run(fetch)
        return array

    def gather(self, part: slice) -> "Tensor":
        """A copy of these rows on ``device.wide``. Call it within its ``run``."""
        wide, numbers = self.device.wide, self.numbers[part]
        if self.stored.device == wide.place:
            return self.stored.index_select(0, wide.upload(numbers, briefly=True))
        places = wide.tensor_of(numbers).to(self.stored.device)
        return self.stored.index_select(0, places).to(wide.place)

    def shared(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """What is made once for all the choices of rows from this tensor, such as folds."""
        with lock_of(self._shared):
            if key not in self._shared:
                self._shared[key] = make()
            return self._shared[key]

    def require_finite(self, suspects: Integers) -> None:
        """Refuse NaN and infinity in these rows, and name the place."""
        for part in self.device.wide.pieces(len(suspects), self.shape[1]):
            values = np.asarray(self[suspects[part]])
            for row, column in np.argwhere(~np.isfinite(values))[:1]:
                what = "NaN" if np.isnan(values[row, column]) else "infinity"
                place = f"row {self.numbers[suspects[part][row]]}, column {column}"
                raise ValueError(f"X contains {what} ({place})")

    def variance(self, weights: Floats) -> float:
        """Of all the entries, with each row counted by its weight if there are any."""
        wide = self.device.wide
        means, variances = np.empty((2, len(self)))

        def measure() -> None:
            for part in wide.pieces(*self.shape):
                rows = self.gather(part).double()
                means[part] = wide.download(rows.mean(1))
                variances[part] = wide.download(rows.var(1, correction=0))

        wide.run(measure)
        self.require_finite(np.flatnonzero(~np.isfinite(variances)))
        weights = weights if len(weights) else np.ones(len(self))
        if not (present := weights > 0).any():
            return 0
        means, weights = means[present] - means[present][0], weights[present]
        with np.errstate(over="ignore", invalid="ignore"):
            between = (means - np.average(means, weights=weights)) ** 2
            variance = np.average(variances[present] + between, weights=weights)
        if not np.isfinite(variance):
            raise ValueError("X has values too large for float64 arithmetic; scale the features")
        return float(variance)


def uses_torch(device: Any) -> bool:
    """Only the string "cpu" means the engine alone."""
    return not (isinstance(device, str) and device == "cpu")


def placed_rows(estimator: Any, X: Data, *, reset: bool | None) -> Rows:
    """X, checked and on the estimator's device.

    Its features are set in the estimator or compared, as `reset` says; or neither, for None. Rows
    that are compared are only to be predicted, and go to the device a piece at a time.
    """
    device = _opened(estimator.device)
    if sp.issparse(X) or (is_tensor(X) and str(X.layout) != "torch.strided"):
        raise TypeError(
            "A PyTorch device needs dense X, but this one is sparse. Make it "
            "dense, or use device='cpu'."
        )
    if not (is_tensor(X) or type(X) is DeviceRows) or not _is_table(X):
        X = rows_of(X) if reset is None else checked_rows(estimator, X, reset=reset)
        if sp.issparse(X):  # A frame of sparse columns.
            return placed_rows(estimator, X, reset=None)
    elif reset is not None:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    if type(X) is DeviceRows:
        if X.device.place == device.place:
            return X
        X = np.asarray(X)
    wide = device.wide

    def place() -> "Tensor":
        tensor: Tensor = X.detach() if is_tensor(X) else wide.tensor_of(X)
        if reset is not False or device.host is not None or not tensor.is_floating_point():
            tensor = tensor.to(wide.place)
        if str(tensor.dtype) in _FLOATS:
            return tensor
        return tensor.float() if tensor.element_size() < 4 else tensor.double()

    return DeviceRows(device, wide.run(place), np.arange(X.shape[0]))


def _is_table(X: Any) -> bool:
    """Whether it passes the checks that an array gets. If not, they say what is wrong."""
    return len(X.shape) == 2 and min(X.shape) > 0 and not (is_tensor(X) and X.is_complex())


def _opened(name: Any) -> "Device":
    try:
        from smo._device.device import Device
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise ImportError(
            f"device={name!r} needs PyTorch, which is not installed. Install the build for your "
            "GPU (see pytorch.org), or use device='cpu'."
        ) from None
    return Device(name)
