from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, overload

from numpy.typing import NDArray

from smo._types import Floats, Integers

MOST_CLASSES: int

def available_threads() -> int: ...
def instruction_set() -> str: ...
def supported_instruction_sets() -> list[str]: ...

class Runner:
    def __init__(
        self, threads: int, observe: Callable[[int, int, float], None] | None, /
    ) -> None: ...

class Matrix:
    @staticmethod
    def dense(array: NDArray[Any], /) -> Matrix: ...
    @staticmethod
    def csr(
        values: NDArray[Any],
        indices: NDArray[Any],
        starts: NDArray[Any],
        rows: int,
        columns: int,
        /,
    ) -> Matrix | None: ...
    def require_finite(self) -> None: ...

class KernelKind(Enum):
    linear = 0
    polynomial = 1
    rbf = 2
    sigmoid = 3
    laplacian = 4
    chi_squared = 5
    intersection = 6
    sum = 7
    product = 8

class Kernel:
    def __init__(
        self,
        kind: KernelKind,
        *,
        gamma: float = 1.0,
        coef0: float = 0.0,
        degree: int = 3,
        parts: Sequence[Kernel] = ...,
        scale: float = 1.0,
        columns: Sequence[int] = ...,
    ) -> None: ...

class KernelFunction:
    @staticmethod
    def of_blocks(
        over: Callable[[Integers], Callable[[Integers], Floats]], /
    ) -> KernelFunction: ...
    @overload
    @staticmethod
    def precomputed(values: Matrix, /) -> KernelFunction: ...
    @overload
    @staticmethod
    def precomputed(values: Matrix, rows: Integers, columns: Integers, /) -> KernelFunction: ...

def entry_variance(
    data: Matrix, columns: Sequence[int], weights: Floats, run: Runner, /
) -> float: ...
def scale_gamma(kind: KernelKind, columns: int, variance: float, /) -> float: ...
def kernel_matrix(kernel: Kernel, a: Matrix, b: Matrix, run: Runner, /) -> Floats: ...

class Formulation(Enum):
    c_svc = 0
    nu_svc = 1
    one_class = 2
    epsilon_svr = 3
    nu_svr = 4

class Output(Enum):
    decisions = 0
    class_scores = 1
    probabilities = 2

class Expansion:
    def __init__(
        self,
        formulation: Formulation,
        support: Integers,
        class_sizes: Integers,
        coefficients: Floats,
        intercepts: Floats,
        sigmoids: Floats,
        /,
    ) -> None: ...
    @property
    def formulation(self) -> Formulation: ...
    def arrays(self) -> tuple[Integers, Integers, Floats, Floats, Floats]: ...
    def decide(
        self, kernel: KernelFunction, count: int, run: Runner, output: Output = ...
    ) -> Floats: ...
    def classify(self, kernel: KernelFunction, count: int, run: Runner, /) -> Integers: ...
    def output_of(self, decisions: Floats, run: Runner, output: Output, /) -> Floats: ...
    def winners_of(self, decisions: Floats, run: Runner, /) -> Integers: ...
    def screen(
        self, kernel: KernelFunction, targets: Floats, epsilon: float, run: Runner, /
    ) -> tuple[Floats, Floats, Floats]: ...
    def linear_weights(
        self, support: Matrix, run: Runner, /
    ) -> tuple[Floats, Integers, Integers]: ...

class Predictor:
    def __init__(
        self, expansion: Expansion, kernel: Kernel, support: Matrix, run: Runner, /
    ) -> None: ...
    def decide(self, data: Matrix, run: Runner, output: Output = ...) -> Floats: ...
    def screen(
        self, data: Matrix, targets: Floats, epsilon: float, run: Runner, /
    ) -> tuple[Floats, Floats, Floats]: ...
    def classify(self, data: Matrix, run: Runner, /) -> Integers: ...
    def violations(
        self, data: Matrix, targets: Floats, epsilon: float, run: Runner, /
    ) -> Floats: ...

class GramSource:
    @staticmethod
    def on_device(open: Callable[[Integers, bool], Any], kernel: Kernel, /) -> GramSource: ...

class Solver(Enum):
    block = 0
    platt = 1

class Status(Enum):
    converged = 0
    precision_limit = 1
    work_limit = 2
    step_limit = 3
    time_limit = 4

class ShortCut(Enum):
    float32 = 0
    quantised_tiles = 1
    sketch = 2
    short_products = 3
    cached_rows = 4
    seeding = 5
    bound_prediction = 6
    shrinking = 7
    over_relaxation = 8
    newton_steps = 9
    thinning = 10
    coordinate_descent = 11

class Parameters:
    formulation: Formulation
    c: float
    nu: float
    epsilon: float
    quantiles: list[float]
    columns: int
    probability: bool
    seed: int
    solver: Solver
    tolerance: float
    cache_megabytes: float
    shrinking: bool
    max_steps: int
    max_seconds: float
    class_names: list[str]
    def forbid(self, short_cut: ShortCut, /) -> None: ...

class Fit:
    @property
    def expansion(self) -> Expansion: ...
    @property
    def status(self) -> Status: ...
    @property
    def is_coarse(self) -> bool: ...
    def took(self, short_cut: ShortCut, /) -> bool: ...
    @property
    def kkt_gap(self) -> float: ...
    @property
    def objective(self) -> float: ...
    @property
    def steps(self) -> Integers: ...

class Strategy(Enum):
    resume = 0
    merge = 1

class Task:
    def __init__(
        self,
        targets: Floats,
        parameters: Parameters,
        sample_weights: Floats,
        class_weights: Floats,
        run: Runner,
        /,
    ) -> None: ...
    def check(self) -> int: ...

class Standings:
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, gaps: Floats, objectives: Floats, settled: NDArray[Any]) -> None: ...
    def __len__(self) -> int: ...
    def arrays(self) -> dict[str, NDArray[Any]]: ...
    def unsettled(self) -> Standings: ...
    def all_stand(self, violators: int, forgotten_support: int, /) -> bool: ...

class Earlier:
    def __init__(
        self,
        expansion: Expansion,
        labels: Floats,
        margins: Floats,
        noise: Floats,
        standings: Standings,
        first_new: int,
        /,
    ) -> None: ...

class SharedKernel:
    def __init__(
        self,
        samples: Matrix | int,
        kernel: Kernel | KernelFunction,
        classes: Integers,
        cache_megabytes: float,
        run: Runner,
        /,
    ) -> None: ...
    @property
    def is_worthwhile(self) -> bool: ...
    @property
    def bytes(self) -> int: ...
    def predicts(self, expansion: Expansion, tolerance: float, /) -> bool: ...
    def values(self, rows: Integers, /) -> KernelFunction: ...
    def fit_path(
        self, task: Task, warm_start: Expansion | None, factors: Sequence[float], /
    ) -> list[Fit]: ...

class Distances:
    def __init__(self, data: Matrix, kernel: Kernel, run: Runner, /) -> None: ...
    @staticmethod
    def bytes_for(samples: int, /) -> int: ...
    def reaches(self, gamma: float, /) -> bool: ...
    def at(self, gamma: float, rows: Integers, /) -> KernelFunction: ...

class KeptKernel:
    def clear(self) -> None: ...
    def forget(self, rows: Integers, /) -> None: ...
    def renumber(self, rows: Integers, /) -> None: ...
    @property
    def bytes(self) -> int: ...

# Both take rows with a Kernel, or a count of samples with a KernelFunction; the first also a count
# with a GramSource.
def fit_path(
    samples: Matrix | int,
    kernel: Kernel | KernelFunction | GramSource,
    task: Task,
    warm_start: Expansion | None,
    factors: Sequence[float],
    /,
) -> list[Fit]: ...
def adapt(
    samples: Matrix | int,
    kernel: Kernel | KernelFunction,
    task: Task,
    earlier: Earlier | None,
    strategy: Strategy,
    kept: KeptKernel,
    /,
) -> tuple[Fit, Floats, Floats, Standings]: ...
def parse_libsvm(
    content: bytes, /
) -> tuple[Expansion, str, dict[str, float], Floats, tuple[Floats, Integers, Integers]]: ...
def format_libsvm(
    expansion: Expansion,
    kernel: Kernel | None,
    labels: Floats,
    vectors: Matrix,
    first_index: int,
    /,
) -> bytes: ...
