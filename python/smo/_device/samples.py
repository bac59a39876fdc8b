"""Rows on a device together with a kernel: their centre, their lengths and their kernel values.

``kernel/device_gram.hpp`` bounds the rounding of what is computed here in float64.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from smo._core import KernelKind
from smo._device.device import Device
from smo._device.rows import DeviceRows, Formula
from smo._types import Floats, Integers

#: An RBF distance from a matrix product is far faster than a sum of squared differences, but costs
#: about gamma times a row's length times its width in roundoffs. It is used up to this many.
_EXPANSION_ROUNDOFFS = 1e6
_ROWS_FOR_A_CENTRE = 63
_ROOM_FOR_A_DISTANCE = 16


class Batch(NamedTuple):
    """Rows that are ready to meet others."""

    values: Tensor  #: Less the centre.
    masses: Tensor | None  #: Minus gamma times their lengths, if distances are expanded.


class Samples:
    def __init__(self, rows: DeviceRows, formula: Formula, *, is_centred: bool) -> None:
        """The rows may be measured from their centre if that changes no result."""
        self.rows, self.formula = rows, formula
        self.width = rows.shape[1]
        wide = rows.device.wide
        self.centre = rows.shared(
            ("centre", is_centred), lambda: _centre_of(rows) if is_centred else np.zeros(self.width)
        )
        self._centre = wide.run(lambda: wide.upload(self.centre))
        key = ("lengths", is_centred, formula.kind == KernelKind.laplacian)
        lengths = rows.shared(key, lambda: wide.run(self._stored_lengths))
        self.lengths = lengths[rows.numbers]
        self._require_usable(lengths)
        roundoffs = formula.gamma * float(self.lengths.max()) * self.width
        self.expands = formula.kind == KernelKind.rbf and roundoffs <= _EXPANSION_ROUNDOFFS
        self._is_direct = not self.expands and formula.kind in DISTANCES
        # Differences in float64 need no centre, and one would round away digits of far samples.
        self._is_centred = {False: is_centred, True: is_centred and not self._is_direct}
        self._masses = {}
        self._narrow = rows.stored
        self._narrow_centre = self._centre
        if self.expands:
            with np.errstate(over="ignore"):  # In rows that are not among these.
                masses = -formula.gamma * lengths
                narrow_masses = masses.astype(np.float32)
            self._masses[True] = wide.run(lambda: wide.upload(masses))
            self._masses[False] = rows.device.run(lambda: rows.device.upload(narrow_masses))
        if rows.device.host is not None:
            self._narrow = rows.shared(
                ("narrow", is_centred), lambda: rows.device.run(self._narrow_copy)
            )
            self._is_centred[False] = False
        elif rows.stored.dtype != torch.float64:  # Then float32 holds the centre exactly.
            self._narrow_centre = wide.run(lambda: wide.upload(self.centre.astype(np.float32)))

    def device(self, is_wide: bool) -> Device:
        return self.rows.device.wide if is_wide else self.rows.device

    def locate(self, samples: Integers, is_wide: bool) -> Tensor:
        return self.device(is_wide).upload(self.rows.numbers[samples], briefly=True)

    def take(self, places: Tensor, is_wide: bool) -> Batch:
        """The samples that were located there, in float64 or in float32."""
        values = (self.rows.stored if is_wide else self._narrow).index_select(0, places)
        if self._is_centred[is_wide]:
            centre = self._centre if is_wide else self._narrow_centre
            values = values.to(centre.dtype).sub_(centre)
        masses = self._masses[is_wide].index_select(0, places) if self.expands else None
        return Batch(values.to(torch.float64 if is_wide else torch.float32), masses)

    def batch_of(self, own: Tensor) -> Batch:
        """Of other rows, in float64. The tensor is overwritten."""
        values = own.double().sub_(self._centre) if self._is_centred[True] else own.double()
        masses = values.square().sum(1).mul_(-self.formula.gamma) if self.expands else None
        return Batch(values, masses)

    def into_batch(self) -> Batch:
        """All the stored rows, which must be float64 and are overwritten."""
        stored = self.rows.stored
        return Batch(
            stored.sub_(self._centre) if self._is_centred[True] else stored, self._masses.get(True)
        )

    def room_for_a_value(self, is_wide: bool) -> int:
        """In a piece. ``cdist`` starts hundreds of threads for each value, of which AMD's back end
        can count only 2^32; and Apple's holds all the differences at once."""
        if not self._is_direct:
            return 1
        return max(
            _ROOM_FOR_A_DISTANCE, self.width if self.device(is_wide).place.type == "mps" else 0
        )

    def between(self, a: Batch, b: Batch) -> Tensor:
        """The kernel values, with a row for each of `a`."""
        kind, gamma, degree, coef0 = self.formula
        if a.masses is not None and b.masses is not None:
            exponents = torch.addmm(b.masses, a.values, b.values.T, alpha=2 * gamma)
            # Rounding can make a distance negative, and by much under TF32.
            return exponents.add_(a.masses[:, None]).clamp_(max=0).exp_()
        if kind == KernelKind.laplacian:
            return torch.cdist(a.values, b.values, 1).mul_(-gamma).exp_()
        if kind == KernelKind.rbf:
            distances = torch.cdist(a.values, b.values, 2, "donot_use_mm_for_euclid_dist")
            return distances.square_().mul_(-gamma).exp_()
        products = torch.mm(a.values, b.values.T)
        if kind == KernelKind.linear:
            return products
        products.mul_(gamma).add_(coef0)
        return products.tanh_() if kind == KernelKind.sigmoid else products.pow_(degree)

    def _stored_lengths(self) -> Floats:
        stored, wide = self.rows.stored, self.rows.device.wide
        lengths = np.empty(len(stored))
        for part in wide.pieces(len(stored), self.width):
            values = stored[part] - self._centre
            terms = values.abs_() if self.formula.kind == KernelKind.laplacian else values.square_()
            lengths[part] = wide.download(terms.sum(1))
        return lengths

    def _require_usable(self, lengths: Floats) -> None:
        """Rows that take no part may be huge, but not NaN or infinite."""
        stored = DeviceRows(self.rows.device, self.rows.stored, np.arange(len(lengths)))
        stored.require_finite(np.flatnonzero(~np.isfinite(lengths)))
        for row in self.rows.numbers[~np.isfinite(self.lengths)][:1]:
            raise ValueError(
                f"X has values too large for float64 arithmetic (row {row}); scale the features"
            )

    def _narrow_copy(self) -> Tensor:
        """Centred on the host, before float32 loses the digits that an offset takes."""
        stored, device = self.rows.stored, self.rows.device
        copy = torch.empty(stored.shape, dtype=torch.float32, device=device.place)
        for part in device.pieces(len(stored), self.width):
            copy[part].copy_((stored[part] - self._centre).float())
        return copy


#: The kernels that moving all the rows alike does not change.
DISTANCES = (KernelKind.rbf, KernelKind.laplacian)


def _centre_of(rows: DeviceRows) -> Floats:
    """The median of each column in a few rows, which no outlier moves."""
    count = min(len(rows), _ROWS_FOR_A_CENTRE)
    chosen = np.random.default_rng(0).choice(len(rows), count, replace=False)
    values = np.asarray(rows[chosen], np.float64)
    if not np.isfinite(values).all():
        rows.require_finite(chosen)
    return np.asarray(np.sort(values, axis=0)[count // 2])
