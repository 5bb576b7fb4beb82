"""An ONNX graph, written like NumPy. `g.Exp(x)` adds that operator's node, and arrays become
constants. Numbers are doubles unless a cast says otherwise."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

OPSETS = {"": 18, "ai.onnx.ml": 3, "com.microsoft": 1}
_DOMAINS = {
    "LabelEncoder": "ai.onnx.ml",
    "TreeEnsembleRegressor": "ai.onnx.ml",
    "Tokenizer": "com.microsoft",
}


def tensor_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _binary(operator: str, swapped: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    def apply(self: "Tensor", other: Any) -> "Tensor":
        if not isinstance(other, Tensor):
            other = np.asarray(other, self.dtype)
        inputs = (other, self) if swapped else (self, other)
        return self.graph.node(operator, *inputs, dtype=bool if operator in _TESTS else self.dtype)

    return apply


_TESTS = ("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal")


@dataclass(eq=False)
class Tensor:
    graph: "Graph"
    name: str
    dtype: Any

    __array_ufunc__ = None  # so that an array's operators leave the work to these
    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swapped=True)
    __matmul__, __and__ = _binary("MatMul"), _binary("And")
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    equals, at_least, at_most = _binary("Equal"), _binary("Max"), _binary("Min")

    def __neg__(self) -> "Tensor":
        return self._op("Neg")

    def astype(self, dtype: Any) -> "Tensor":
        return self._op("Cast", to=tensor_type(dtype), dtype=dtype)

    def rounded_to(self, dtype: Any) -> "Tensor":
        return self if np.dtype(dtype) == self.dtype else self.astype(dtype).astype(self.dtype)

    def clip(self, low: Any, high: Any) -> "Tensor":
        return self.at_least(low).at_most(high)

    def take(self, places: Any, axis: int = 1) -> "Tensor":
        places = places if isinstance(places, Tensor) else np.asarray(places, np.int64)
        return self._op("Gather", places, axis=axis)

    def reshape(self, *shape: int) -> "Tensor":
        """A 0 keeps that axis's length."""
        return self._op("Reshape", np.array(shape))

    def sum(self, axis: int = 1, keepdims: bool = True) -> "Tensor":
        return self._op("ReduceSum", np.array([axis]), keepdims=int(keepdims))

    def where(self, chosen: Any, other: Any) -> "Tensor":
        """`chosen` where this is true."""
        dtype = next((own.dtype for own in (chosen, other) if isinstance(own, Tensor)), float)
        sides = (s if isinstance(s, Tensor) else np.asarray(s, dtype) for s in (chosen, other))
        return self._op("Where", *sides, dtype=dtype)

    def _op(self, operator: str, *others: Any, **options: Any) -> "Tensor":
        return self.graph.node(operator, self, *others, **options)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.hints: list[Any] = []  # types that ONNX's own checker cannot infer
        self._numbers: Iterator[int] = itertools.count()

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        return partial(self.node, operator)

    def node(
        self, operator: str, *inputs: Any, dtype: Any = None, n_outputs: int = 1, **attributes: Any
    ) -> Any:
        """Its output has the first input's `dtype`, unless one is given."""
        tensors = [own if isinstance(own, Tensor) else self.constant(own) for own in inputs]
        outputs = [self.new(dtype or tensors[0].dtype) for _ in range(n_outputs)]
        reads, writes = ([own.name for own in side] for side in (tensors, outputs))
        domain = _DOMAINS.get(operator)
        self.nodes.append(
            helper.make_node(operator, reads, writes, writes[0], domain=domain, **attributes)
        )
        return outputs[0] if n_outputs == 1 else outputs

    def new(self, dtype: Any) -> Tensor:
        return Tensor(self, f"nd/{next(self._numbers)}", np.dtype(dtype))

    def hint(self, tensor: Tensor, rank: int) -> None:
        kind = tensor_type(tensor.dtype)
        self.hints.append(helper.make_tensor_value_info(tensor.name, kind, [None] * rank))

    def constant(self, value: Any) -> Tensor:
        array = np.asarray(value)
        tensor = self.new(array.dtype)
        self.constants.append(numpy_helper.from_array(array, tensor.name))
        return tensor

    def hstack(self, blocks: list[Tensor]) -> Tensor:
        return blocks[0] if len(blocks) == 1 else self.Concat(*blocks, axis=1)

    def by_row(self, function: Callable[[Tensor], Tensor], X: Tensor) -> Tensor:
        """Apply `function` to one row at a time, where rows need unequal work or much memory."""
        outer, self.nodes = self.nodes, []
        result = function(row := self.new(X.dtype))
        takes, gives = (
            [helper.make_tensor_value_info(own.name, tensor_type(own.dtype), [None])]
            for own in (row, result)
        )
        body, self.nodes = helper.make_graph(self.nodes, f"row {row.name}", takes, gives), outer
        return self.Scan(X, body=body, num_scan_inputs=1, dtype=result.dtype)
