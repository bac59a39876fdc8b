"""Builds an ONNX graph from expressions that read as NumPy's do."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from smo._installation import __version__
from smo._types import Floats, Rows

try:
    from onnx import helper, numpy_helper
except ImportError as error:
    raise ImportError("ONNX export needs the onnx package: install smo's extra 'onnx'.") from error

#: Every operator that we use means the same in this set and in all later ones.
OPSET = 13
#: Protocol Buffers, which hold a graph, end at 2 GiB.
_MOST_BYTES = 2**31 - 2**24
#: The numbers in an intermediate result: enough to outweigh a node's overhead, and 2 MiB.
_BLOCK = 2**18


class UnexportableError(ValueError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"This model cannot be exported to ONNX: {reason}.")


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. Numbers and arrays that meet one become constants of that graph."""

    graph: "Graph"
    name: str

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.node(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.apply("MatMul", other)

    def __neg__(self) -> "Tensor":
        return self.apply("Neg")

    def __abs__(self) -> "Tensor":
        return self.apply("Abs")

    def astype(self, dtype: Any) -> "Tensor":
        return self.apply("Cast", to=_type_of(dtype))

    def sum(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self.apply("ReduceSum", [axis], keepdims=int(keepdims))

    def take(self, indices: Any, axis: int) -> "Tensor":
        return self.apply("Gather", indices, axis=axis)

    def between(self, begin: Any, end: Any, axis: int) -> "Tensor":
        ends = (k if isinstance(k, Tensor) else [k] for k in (begin, end))
        return self.apply("Slice", *ends, [axis])


def _type_of(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def described(name: str, dtype: Any, shape: list[int | str | None]) -> Any:
    """An input or output of a graph."""
    return helper.make_tensor_value_info(name, _type_of(dtype), shape)


def file_of(graph: Any) -> bytes:
    model = helper.make_model_gen_version(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="smo",
        producer_version=__version__,
    )
    return bytes(model.SerializeToString())


@dataclass
class Graph:
    prefix: str  #: Of its names.
    nodes: list[Any] = field(default_factory=list)
    constants: list[Any] = field(default_factory=list)
    per_row: int = 1  #: The numbers that its largest intermediate result has for each row.
    _numbers: Iterator[int] = field(default_factory=itertools.count)
    _bytes: int = 0

    def new(self) -> Tensor:
        return Tensor(self, f"{self.prefix}_{next(self._numbers)}")

    def expect_per_row(self, numbers: int) -> None:
        self.per_row = max(self.per_row, numbers)

    def require_room(self, shape: Sequence[int]) -> None:
        """For one more constant, before anyone builds it."""
        if (size := self._bytes + 8 * math.prod(shape)) > _MOST_BYTES:
            raise UnexportableError(
                f"as dense arrays it takes at least {size / 2**30:,.1f} GiB, and a file holds 2"
            )

    def dense(self, rows: Rows) -> Floats:
        """An array that is to become a constant."""
        self.require_room(rows.shape)
        return np.asarray(rows.toarray() if sp.issparse(rows) else rows)

    def tensor(self, value: Any) -> Tensor:
        if isinstance(value, Tensor):
            return value
        array, result = np.asarray(value), self.new()
        array = array.astype(np.int64, copy=False) if array.dtype.kind == "i" else array
        self.require_room(array.shape)
        self._bytes += array.nbytes
        self.constants.append(numpy_helper.from_array(array, result.name))
        return result

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        result = self.new()
        self.connect(operator, inputs, [result.name], **attributes)
        return result

    def connect(self, operator: str, inputs: Any, outputs: list[str], **attributes: Any) -> None:
        names = [self.tensor(value).name for value in inputs]
        self.nodes.append(helper.make_node(operator, names, outputs, self.new().name, **attributes))

    def finished(self, inputs: list[Any], outputs: list[Any]) -> Any:
        return helper.make_graph(self.nodes, self.prefix, inputs, outputs, self.constants)


def in_blocks(rows: Tensor, width: int, work: Callable[[Tensor], list[Tensor]]) -> list[Tensor]:
    """``work(rows)``, in little more memory than the rows and results, which are float64 matrices.

    A runtime computes each node for all rows before the next. So work with large intermediate
    results becomes the body of a loop over blocks of rows.
    """
    graph = rows.graph
    body = Graph(graph.new().name)
    block = body.new()
    results = [result.apply("Identity") for result in work(block)]
    if body.per_row <= width:
        graph.connect("Identity", [rows], [block.name])
        graph.nodes += body.nodes
        graph.constants += body.constants
        return [Tensor(graph, result.name) for result in results]

    height = max(1, _BLOCK // body.per_row)
    # Blocks are equal, so the last row is repeated: less than once for each block.
    count = rows.apply("Shape").take(0, axis=0)
    blocks = ((count + (height - 1)) / height).apply("Max", 1)
    each = (count + blocks - 1) / blocks
    numbers = graph.node("Range", 0, blocks * each, 1).apply("Min", count - 1)
    shape = graph.node("Concat", blocks.apply("Unsqueeze", [0]), [-1], axis=0)
    stacked = rows.take(numbers.apply("Reshape", shape), axis=0)

    given, *found = (described(t.name, np.float64, [None, None]) for t in (block, *results))
    outputs = [graph.new() for _ in results]
    graph.connect(
        "Scan",
        [stacked],
        [output.name for output in outputs],
        body=body.finished([given], found),
        num_scan_inputs=1,
    )
    end = count.apply("Unsqueeze", [0])
    return [output.apply("Flatten", axis=2).between(0, end, axis=0) for output in outputs]
