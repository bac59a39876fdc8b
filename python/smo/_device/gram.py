"""What the engine's solver asks of a device: ``cpp/bindings/device.cpp`` calls these classes.

Each call sends a few lists of numbers, and then waits for a block or a vector.
"""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from smo import _core
from smo._device.rows import DeviceRows, Formula
from smo._device.samples import DISTANCES, Batch, Samples
from smo._types import Floats, Integers
from smo._validation.inputs import view_of


class Gram(Samples):
    def __init__(
        self, rows: DeviceRows, formula: Formula, stand_ins: Integers, origin_may_move: bool
    ) -> None:
        self.is_linear = formula.kind == _core.KernelKind.linear
        is_centred = formula.kind in DISTANCES or (self.is_linear and origin_may_move)
        super().__init__(
            rows[stand_ins] if len(stand_ins) else rows, formula, is_centred=is_centred
        )

    def subset(self, samples: Integers, is_wide: bool) -> "Subset":
        return Subset(self, samples, is_wide)

    def combine(self, samples: Integers, coefficients: Floats) -> Floats:
        wide = self.device(True)
        return wide.run(lambda: wide.download(self.weighted_sum(samples, coefficients)))

    def weighted_sum(self, samples: Integers, coefficients: Floats) -> Tensor:
        wide = self.device(True)
        total = torch.zeros(self.width, dtype=torch.float64, device=wide.place)
        for part in wide.pieces(len(samples), self.width):
            rows = self.take(self.locate(samples[part], True), True).values
            total.addmv_(rows.T, wide.upload(coefficients[part], briefly=True))
        return total

    def on_host(self) -> _core.Matrix:
        return view_of(np.asarray(self.rows))


class Subset:
    """K[:, samples] in one precision. Their rows stay gathered if they fit in one piece."""

    def __init__(self, gram: Gram, samples: Integers, is_wide: bool) -> None:
        self._gram, self._samples, self._is_wide = gram, samples, is_wide
        self._device = gram.device(is_wide)
        self._dtype = np.float64 if is_wide else np.float32

    def rows(self, samples: Integers) -> NDArray[Any]:
        """K[samples, subset]."""
        return self._device.run(lambda: self._rows(samples))

    def product(self, moved: Integers, steps: Floats) -> NDArray[Any]:
        """steps @ K[moved, subset]."""
        work = self._through_weights if self._gram.is_linear else self._product
        return self._device.run(lambda: self._device.download(work(moved, steps), briefly=True))

    def _rows(self, samples: Integers) -> NDArray[Any]:
        gram, device, size = self._gram, self._device, len(self._samples)
        tops, strips = self._tiles(len(samples))
        if len(tops) == len(strips) == 1:
            own = self._own(strips[0])
            others = own if np.array_equal(samples, self._samples) else self._take(samples)
            return device.download(gram.between(others, own), briefly=True)
        block = np.empty((len(samples), size), self._dtype)
        for top in tops:
            others = self._take(samples[top])
            for strip in strips:
                values = gram.between(others, self._own(strip))
                block[top, strip] = device.download(values, briefly=True)
        return block

    def _product(self, moved: Integers, steps: Floats) -> Tensor:
        tops, strips = self._tiles(len(moved))
        totals = self._zeros()
        for top in tops:
            others = self._take(moved[top])
            weights = self._device.upload(steps[top].astype(self._dtype), briefly=True)
            for strip in strips:
                totals[strip].addmv_(self._gram.between(others, self._own(strip)).T, weights)
        return totals

    def _through_weights(self, moved: Integers, steps: Floats) -> Tensor:
        change, totals = self._gram.weighted_sum(moved, steps), self._zeros()
        for strip in self._device.pieces(len(self._samples), self._gram.width):
            totals[strip].addmv_(self._own(strip).values, change)
        return totals

    def _tiles(self, count: int) -> tuple[list[slice], list[slice]]:
        """Parts of `count` other samples and of the subset, whose rows and values fit a piece."""
        gram, device = self._gram, self._device
        room = gram.room_for_a_value(self._is_wide)
        tops = list(device.pieces(count, max(gram.width, math.isqrt(device.piece * room))))
        height = -(-count // len(tops))
        return tops, list(device.pieces(len(self._samples), max(gram.width, height * room)))

    def _own(self, strip: slice) -> Batch:
        gram, device, size = self._gram, self._device, len(self._samples)
        kept: Batch | Tensor | None = device.spare.get(self)
        if kept is None:
            kept = gram.locate(self._samples, self._is_wide)
            if size * gram.width <= device.piece:
                kept = gram.take(kept, self._is_wide)
            device.spare[self] = kept
        if not isinstance(kept, Batch):
            return gram.take(kept[strip], self._is_wide)
        if strip == slice(0, size):
            return kept
        return Batch(kept.values[strip], None if kept.masses is None else kept.masses[strip])

    def _take(self, samples: Integers) -> Batch:
        return self._gram.take(self._gram.locate(samples, self._is_wide), self._is_wide)

    def _zeros(self) -> Tensor:
        dtype = torch.float64 if self._is_wide else torch.float32
        return torch.zeros(len(self._samples), dtype=dtype, device=self._device.place)
