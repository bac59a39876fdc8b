"""Learns a `Shaping` for the Laplacian kernel, by the marginal likelihood of a Gaussian process.

An SVM has no smooth measure of how well its kernel suits the targets. A Gaussian process with the
same kernel has one, with a gradient (Rasmussen and Williams, "Gaussian Processes for Machine
Learning", section 5.4). A few steps of Adam on small batches climb it, so the cost does not grow
with the rows.

The L1 distance is a sum over *pieces*: a range of a number, or a category. Each piece's weight is
the product of an overall scale, its column's factor and its own, whose logarithms have Gaussian
priors. So a column moves as a whole on little evidence, and bends only on more.
"""

import time
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from smo import _core
from smo._auto.shaping import Curves, Shaping
from smo._search.explore import mean_distance
from smo._types import Floats, Integers, Labels, Rows
from smo._validation.inputs import occupied_columns, view_of
from smo.kernels import Laplacian

_STEPS, _RATE = 25, 0.25
#: The first steps need only a rough direction, so the batches grow.
_FIRST_BATCH, _LAST_BATCH = 400, 640
_LEAST_TO_HALVE = 80
#: The ranges of one number; fewer where the numbers together would have more than `_MOST_RANGES`.
_RANGES, _MOST_RANGES = 8, 640
#: Two categories then lie about as far apart as two values of a number.
_CATEGORY_HEIGHT = 0.4
#: The priors' standard deviations.
_NOISE, _OVERALL, _COLUMN, _PIECE = 3.0, 0.3, 1.0, 0.6
#: The rows are no draw from a Gaussian process, so their evidence counts for less than in theory.
_TRUST = {True: 0.15, False: 0.4}  # For classes, which are least like one, and for values.
_FIRST_DISTANCE = 1.0  # Between two rows, in the mean.
_FIRST_NOISE = {True: 0.3, False: 0.03}  # For classes, and for values.
_LEAST_NOISE = 1e-3  # float32 must be able to factorise the kernel matrix.


@dataclass(frozen=True)
class Pieces:
    """The pieces of prepared rows: all the ranges of the numbers, and then the categories."""

    curves: Curves
    edges: Floats  #: Of each number's ranges, as values of its curve.
    columns: Integers  #: Which column of the table each piece belongs to.
    text_width: int  #: The rows end in this many columns of words, which are left as they are.

    @classmethod
    def of(cls, rows: Rows, numbers: int, category_widths: list[int]) -> "Pieces":
        curves = Curves.of(_dense(rows[:, :numbers]))
        ranges = int(np.clip(_MOST_RANGES // max(1, numbers), 1, _RANGES))
        edges = np.empty((numbers, ranges + 1))
        for k, values in enumerate(curves.values):
            inner = values[values < values[-1]][1:]  # Those of the bins.
            inner = inner if len(inner) else values
            wanted = np.linspace(inner[0], inner[-1], ranges + 1)[1:-1]
            found = np.searchsorted(inner, wanted).clip(max=max(0, len(inner) - 2))
            edges[k] = np.r_[values[0], inner[found], values[-1]]
        sizes = [ranges] * numbers + category_widths
        columns = np.repeat(np.arange(len(sizes)), sizes)
        return cls(curves, edges, columns, rows.shape[1] - numbers - sum(category_widths))

    def shaping(self, weights: Floats) -> Shaping:
        slopes, heights = self._split(weights)
        ramps = self.curves.values[:, :, None].clip(
            self.edges[:, None, :-1], self.edges[:, None, 1:]
        )
        values = np.einsum("nkr,nr->nk", ramps, slopes)
        # Each curve passes through 0, which keeps a flag that is not set out of sparse rows.
        values -= Curves(self.curves.knots, values)(np.zeros((1, len(values)))).T
        heights = np.r_[_CATEGORY_HEIGHT * heights, np.ones(self.text_width)]
        return Shaping(Curves(self.curves.knots, values), heights)

    def without_text(self, rows: Rows) -> Rows:
        return rows[:, : -self.text_width] if self.text_width else rows

    def mean_distance(self, rows: Rows, weights: Floats) -> float:
        return mean_distance(self.without_text(self.shaping(weights)(rows)))

    def _split(self, weights: Floats) -> tuple[Floats, Floats]:
        numbers, ranges = len(self.edges), self.edges.shape[1] - 1
        return weights[: numbers * ranges].reshape(numbers, ranges), weights[numbers * ranges :]


def learned_weights(
    threads: int,
    run: _core.Runner,
    pieces: Pieces,
    data: tuple[Rows, Floats, Floats],
    classify: bool,
    seed: int,
    deadline: float,
) -> Floats:
    """The pieces' weights for rows, targets and positive sample weights."""
    rows, y, sample_weights = data
    targets = 1.0 * (y[:, None] == np.unique(y)) if classify else y[:, None]
    targets = targets - np.average(targets, axis=0, weights=sample_weights)
    targets /= np.sqrt((targets**2).mean()) or 1
    batches = _Batches(pieces, rows, targets, sample_weights / sample_weights.mean(), seed)
    # A batch has more than their share of rare classes, which are the rows with large targets.
    chances = np.linalg.norm(targets, axis=1) + 1e-9 if classify else np.ones(len(y))
    start = _FIRST_DISTANCE / pieces.mean_distance(rows, np.ones(len(pieces.columns)))

    owners, columns = pieces.columns, int(pieces.columns[-1]) + 1
    deviations = np.repeat([_NOISE, _OVERALL, _COLUMN, _PIECE], [1, 1, columns, len(owners)])
    logs, momentum, energy = np.zeros((3, len(deviations)))

    def weights_now() -> Floats:
        return np.asarray(start * np.exp(logs[1] + logs[2:][owners] + logs[2 + columns :]))

    for step in range(1, _STEPS + 1):
        if time.time() >= deadline:
            break
        noise = _FIRST_NOISE[classify] * np.exp(logs[0])
        size = round(_FIRST_BATCH * (_LAST_BATCH / _FIRST_BATCH) ** (step / _STEPS))
        by_noise, by_piece = batches.gradient(chances, size, weights_now(), noise, run)
        gradient = np.r_[by_noise, by_piece.sum(), np.bincount(owners, by_piece), by_piece]
        gradient = _TRUST[classify] * max(1, len(y) / size) * gradient - logs / deviations**2
        momentum = 0.7 * momentum + 0.3 * gradient
        energy = 0.9 * energy + 0.1 * gradient**2
        # The 1 keeps a piece of which the rows say little from moving at full speed.
        direction = momentum / (1 - 0.7**step) / (np.sqrt(energy / (1 - 0.9**step)) + 1)
        logs += _RATE * (1 - 0.7 * step / _STEPS) * deviations.clip(max=1) * direction
    return weights_now()


class _Batches:
    def __init__(
        self, pieces: Pieces, rows: Rows, targets: Floats, weights: Floats, seed: int
    ) -> None:
        numbers, rows = len(pieces.edges), pieces.without_text(rows)
        self._pieces, self._targets, self._weights = pieces, targets.astype(np.float32), weights
        self._numbers = pieces.curves(_dense(rows[:, :numbers])).astype(np.float32)
        self._categories = sp.csr_array(rows[:, numbers:], dtype=np.float32)
        self._is_sparse = sp.issparse(rows)
        self._random = np.random.default_rng(seed)

    def gradient(
        self, chances: Floats, size: int, weights: Floats, noise: float, run: _core.Runner
    ) -> tuple[float, Floats]:
        """Of one batch's log likelihood, by the logarithms of the noise and of the weights."""
        batch = np.argsort(self._random.exponential(size=len(chances)) / chances)[:size]
        numbers, categories = self._numbers[batch][:, :, None], self._categories[batch]
        edges, (slopes, heights) = self._pieces.edges, self._pieces._split(weights)
        heights = _CATEGORY_HEIGHT * heights
        shaped = np.einsum("bnr,nr->bn", numbers.clip(edges[:, :-1], edges[:, 1:]), slopes)
        kernel = self._kernel(shaped, categories.multiply(heights), run)
        noises = noise / self._weights[batch]
        pull = _pull(kernel, noises + _LEAST_NOISE, self._targets[batch])
        by_noise = float(pull.diagonal() @ noises) / 2
        pull *= kernel

        # Two rows differ within a range by its length times the chance that a point drawn from it
        # lies between them. So every piece cuts the batch in two, and the gradient sums over the
        # pairs that it separates: for a cut b that is b . (row sums) - b . pull b.
        lengths, totals = np.diff(edges), pull.sum(axis=1)
        points = edges[:, :-1] + lengths * self._random.random(lengths.shape)
        cuts = (numbers > points).reshape(len(batch), -1).astype(np.float32)
        by_range = totals @ cuts - np.einsum("bp,bp->p", pull @ cuts, cuts)
        by_category = np.zeros(len(heights))
        if categories.nnz:
            present, cuts = occupied_columns(categories)
            by_category[present] = totals @ cuts - cuts.T.multiply(cuts.T @ pull).sum(axis=1)
        return by_noise, -np.r_[by_range * (lengths * slopes).ravel(), by_category * heights]

    def _kernel(self, numbers: Floats, categories: Rows, run: _core.Runner) -> Floats:
        if self._is_sparse:
            rows = view_of(sp.hstack([sp.csr_array(numbers), categories], "csr"))
        else:
            rows = view_of(np.hstack([numbers, categories.toarray()]))
        return _core.kernel_matrix(Laplacian(1.0)._to_core(), rows, rows, run).astype(np.float32)


def _pull(kernel: Floats, noises: Floats, targets: Labels) -> Floats:
    """Twice the likelihood's gradient by the covariances, at the best size of the signal."""
    covariance = kernel + 1  # The 1 stands for an intercept.
    covariance.flat[:: len(kernel) + 1] += noises
    try:
        root = _inverse_factor(covariance)
    except np.linalg.LinAlgError:
        return np.zeros_like(kernel)
    whitened = root @ targets
    solved = root.T @ whitened
    size = max(float(np.vdot(whitened, whitened)) / len(kernel), 1e-9)
    pull = np.dot(solved / size, solved.T)
    pull -= root.T @ root
    return np.asarray(pull)


def _inverse_factor(matrix: Floats) -> Floats:
    """The inverse of the lower Cholesky factor, by halves.

    SciPy's LAPACK holds the interpreter's lock, and NumPy's products let the other folds run.
    """
    if len(matrix) <= _LEAST_TO_HALVE:
        factor, failed = lapack.spotrf(matrix, lower=1)
        if failed:
            raise np.linalg.LinAlgError
        return np.asarray(lapack.strtri(factor, lower=1)[0])
    half, result = len(matrix) // 2, np.zeros_like(matrix)
    first = result[:half, :half] = _inverse_factor(matrix[:half, :half])
    below = matrix[half:, :half] @ first.T
    second = result[half:, half:] = _inverse_factor(matrix[half:, half:] - below @ below.T)
    result[half:, :half] = -second @ (below @ first)
    return result


def _dense(rows: Rows) -> Floats:
    return np.asarray(rows.toarray() if sp.issparse(rows) else rows)
