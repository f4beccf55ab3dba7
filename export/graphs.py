"""Write an ONNX graph as arithmetic on values, much as one would write numpy."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from runtime.engine.spec import METADATA_KEY, Spec

from .sealing import sealed

_DOMAINS = {"LabelEncoder": "ai.onnx.ml"}


def _operator(kind: str) -> Callable[["Value", "Operand"], "Value"]:
    return lambda self, other: self.graph.op(kind, self, other)


class Value:
    """A tensor in a graph. ONNX converts no type: beside float64 write 1.0, and beside int64, 1."""

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    __add__, __sub__, __mul__ = _operator("Add"), _operator("Sub"), _operator("Mul")
    __truediv__ = __floordiv__ = _operator("Div")  # On integers it rounds towards zero.
    __mod__ = _operator("Mod")
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__, equals = _operator("And"), _operator("Or"), _operator("Equal")
    at_least, at_most = _operator("Max"), _operator("Min")

    def __invert__(self) -> "Value":
        return self.graph.op("Not", self)

    def __abs__(self) -> "Value":
        return self.graph.op("Abs", self)

    def __getitem__(self, rows: "Operand") -> "Value":
        return self.graph.op("Gather", self, rows)

    def astype(self, dtype: DTypeLike) -> "Value":
        return self.graph.op("Cast", self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, *shape: int) -> "Value":
        return self.graph.op("Reshape", self, shape)

    def then(self, *others: "Operand") -> "Value":
        return self.graph.op("Concat", self, *others, axis=0)

    def only(self, keep: "Value") -> "Value":
        return self.graph.op("Compress", self, keep, axis=0)

    def choose(self, if_true: "Operand", if_false: "Operand") -> "Value":
        return self.graph.op("Where", self, if_true, if_false)

    def is_nan(self) -> "Value":
        return self.graph.op("IsNaN", self)

    def or_else(self, default: "Operand") -> "Value":
        """`default` in place of NaN."""
        return self.is_nan().choose(default, self)

    def length(self) -> "Value":
        return self.graph.op("Shape", self)[0]

    def rows(self) -> "Value":
        """0, 1, 2 and so on, one for each row."""
        return self.graph.op("Range", 0, self.length(), 1)

    # Each of these reduces the last axis.

    def sum(self) -> "Value":
        return self.graph.op("ReduceSum", self, [-1], keepdims=0)

    def count(self) -> "Value":
        return self.astype(np.int64).sum()

    def any(self) -> "Value":
        return self.count() > 0

    def all(self) -> "Value":
        return ~(~self).any()

    def argmax(self) -> "Value":
        """The first of the greatest."""
        return self.graph.op("ArgMax", self.astype(np.float64), axis=-1, keepdims=0)


Operand = Value | ArrayLike


class Graph:
    """Adds nodes to `body`, with names that begin with `prefix`."""

    def __init__(self, body: onnx.GraphProto, prefix: str) -> None:
        self.body, self._names = body, (f"{prefix}{number}" for number in count())

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> Value:
        self.body.input.append(_described(name, dtype, shape))
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: DTypeLike, shape: Sequence[int]) -> None:
        self.give(name, value.astype(dtype).reshape(*shape))
        self.body.output.append(_described(name, dtype, shape))

    def give(self, name: str, value: Value) -> None:
        """Make `value` known by `name` too."""
        self.body.node.append(helper.make_node("Identity", [value.name], [name]))

    def constant(self, values: Operand) -> Value:
        if isinstance(values, Value):
            return values
        self.body.initializer.append(numpy_helper.from_array(np.array(values), next(self._names)))
        return Value(self, self.body.initializer[-1].name)

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> Value:
        return self.ops(1, kind, *operands, **attributes)[0]

    def ops(self, outputs: int, kind: str, *operands: Operand, **attributes: Any) -> list[Value]:
        inputs = [self.constant(operand).name for operand in operands]
        names = [next(self._names) for _ in range(outputs)]
        node = helper.make_node(kind, inputs, names, domain=_DOMAINS.get(kind), **attributes)
        self.body.node.append(node)
        return [Value(self, name) for name in names]


def described_as(model: onnx.ModelProto, spec: Spec) -> bytes:
    """The file of a model, under an id that comes from all else in it."""
    nameless = replace(spec, info=replace(spec.info, id=""))
    digest = hashlib.sha256(finished(model, {METADATA_KEY: nameless.to_json()})).hexdigest()
    named = replace(spec, info=replace(spec.info, id=digest[:12]))
    return finished(model, {METADATA_KEY: named.to_json()})


def finished(model: onnx.ModelProto, properties: Mapping[str, str]) -> bytes:
    """The file: without what no output needs, checked, and with these metadata and a checksum."""
    body = model.graph
    needed, nodes = {output.name for output in body.output}, []
    for node in reversed(body.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    _replace(body.node, reversed(nodes))
    _replace(body.initializer, (of for of in body.initializer if of.name in needed))
    _replace(body.value_info, (of for of in body.value_info if of.name in needed))
    helper.set_model_props(model, dict(properties))
    onnx.checker.check_model(model, full_check=True)
    return sealed(model.SerializeToString())


def _replace(field: Any, items: Iterable[Any]) -> None:
    kept = list(items)
    del field[:]
    field.extend(kept)


def _described(name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)
