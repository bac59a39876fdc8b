"""Type aliases that the modules share."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Labels: TypeAlias = NDArray[Any]

#: What users pass as X: an array, nested lists, a sparse matrix, a data frame, or with a callable
#: kernel any sequence.
Data: TypeAlias = Any
#: Checked rows: a 2-D array or a CSR matrix, of float32 or float64.
Rows: TypeAlias = Any
#: A string such as "cuda:1", or a ``torch.device``.
DeviceName: TypeAlias = Any
KernelCallable: TypeAlias = Callable[[Any, Any], Any]

#: Annotates ``self`` in methods that return it. Jedi, which many editors complete with, takes
#: ``typing.Self`` for the class that defines the method, and so misses the subclass's methods.
Same = TypeVar("Same", bound=Any)
