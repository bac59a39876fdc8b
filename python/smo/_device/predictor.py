"""A model's decisions on a device, in float64. Only they come back to the host."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from smo._core import KernelKind
from smo._device.device import Device
from smo._device.rows import DeviceRows, Formula
from smo._device.samples import DISTANCES, Batch, Samples
from smo._types import Floats, Integers


class Predictor:
    """Keeps the vectors on the device. The layouts are those of ``model/expansion.hpp``."""

    def __init__(
        self,
        device: Device,
        formula: Formula,
        vectors: Floats,
        coefficients: Floats,
        class_sizes: Integers,
        intercepts: Floats,
    ) -> None:
        """For the linear kernel, `vectors` are the weights of the functions."""
        self._intercepts = intercepts
        self._starts = np.cumsum([0, *class_sizes]).tolist()
        stored = device.run(lambda: device.upload(vectors, copy=True))
        rows = DeviceRows(device, stored, np.arange(len(vectors)))
        self._samples = Samples(rows, formula, is_centred=formula.kind in DISTANCES)
        self._vectors = device.run(self._samples.into_batch)
        # What class i adds to its function against j is share j - 1 or j of its own.
        first, second = np.triu_indices(len(class_sizes), 1)
        each = len(coefficients)
        values = len(vectors) * self._samples.room_for_a_value(True)
        self._room = max(values, vectors.shape[1], len(class_sizes) * each)

        def upload() -> tuple[Tensor, Tensor]:
            places = np.array([first * each + second - 1, second * each + first])
            return device.upload(coefficients), device.upload(places)

        self._coefficients, self._places = device.run(upload)

    def predict(self, X: DeviceRows, read: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        """read(decisions) for all the rows, which never exist all at once."""
        device = X.device

        def work() -> list[NDArray[Any]]:
            return [read(self._checked(X, part)) for part in device.pieces(len(X), self._room)]

        return np.concatenate(device.run(work))

    def _checked(self, X: DeviceRows, part: slice) -> Floats:
        rows = X.gather(part)
        # A kernel that levels off would hide an infinity.
        flaws = torch.where(rows.isfinite().all(1), 0, torch.nan)
        decisions = self._sums(self._samples.batch_of(rows)).add_(flaws[:, None])
        found: Floats = X.device.download(decisions) + self._intercepts
        if len(bad := part.start + np.flatnonzero(~np.isfinite(found).all(axis=1))):
            X.require_finite(bad)
            raise ValueError(f"the kernel overflows on row {bad[0]}: its values are too large")
        return found

    def _sums(self, rows: Batch) -> Tensor:
        samples = self._samples
        values = samples.between(rows, self._vectors)
        if samples.formula.kind == KernelKind.linear:
            return values
        shares = [
            torch.mm(values[:, begin:end], self._coefficients[:, begin:end].T)
            for begin, end in pairwise(self._starts)
        ]
        return shares[0] if len(shares) == 1 else torch.cat(shares, 1)[:, self._places].sum(1)
