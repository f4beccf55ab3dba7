"""Do a model's large matrix products in 8-bit integers, and everything else in float32.

The scales are fixed here, from real trips, so an answer never depends on the rest of its batch.
"""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from runtime.core.arrays import Floats
from runtime.core.errors import ModelError
from runtime.engine.model import Model
from runtime.engine.session import Feed, Session

from .graphs import Graph, Value, described_as

# Narrower products cost little, and include those that need every bit: geometry and the centroids.
MIN_WIDTH = 64
# Seven bits. With eight, a CPU that lacks VNNI saturates its 16-bit sums, and answers otherwise.
_MAX_WEIGHT = 63
_MAX_INPUT = 255
# A cab far out of town gives larger inputs than any example, and clipping them moves its point far.
_HEADROOM = 1.5
_DAMPING = 0.01


class _Product(NamedTuple):
    """`given @ weights + bias`"""

    node: onnx.NodeProto
    weights: Floats


def quantised(model: Model, examples: Feed) -> bytes:
    whole = onnx.load_from_string(model.graph)
    if not (products := _large_products(whole.graph)):
        raise ModelError("int8 would gain nothing: it has no large float32 matrix product")
    seen = _inputs_of(products, whole, examples)
    nodes, graph = list(whole.graph.node), Graph(whole.graph, "int8/")
    del whole.graph.node[:]
    for node in nodes:
        if (name := node.output[0]) in products:
            graph.give(name, _in_integers(graph, products[name], seen[name]))
        else:
            whole.graph.node.append(node)
    return described_as(whole, model.spec)


def _large_products(body: onnx.GraphProto) -> dict[str, _Product]:
    """By the name of each one's output."""
    constants, products = {constant.name: constant for constant in body.initializer}, {}
    for node in body.node:
        if node.op_type not in ("Gemm", "MatMul") or node.input[1] not in constants:
            continue
        weights = numpy_helper.to_array(constants[node.input[1]])
        given = {of.name: onnx.helper.get_attribute_value(of) for of in node.attribute}
        is_plain = given.get("alpha", 1) == given.get("beta", 1) == 1 and not given.get("transA")
        if is_plain and weights.ndim == 2 and min(weights.shape) >= MIN_WIDTH:
            products[node.output[0]] = _Product(node, weights.T if given.get("transB") else weights)
    return products


def _inputs_of(
    products: dict[str, _Product], whole: onnx.ModelProto, examples: Feed
) -> dict[str, Floats]:
    """What each product is given, for the examples."""
    probe = onnx.ModelProto()
    probe.CopyFrom(whole)
    names = [product.node.input[0] for product in products.values()]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in set(names))
    values = Session(probe.SerializeToString(), "cpu").run(names, examples)
    return dict(zip(products, values, strict=True))


def _in_integers(graph: Graph, product: _Product, seen: Floats) -> Value:
    low, high = _HEADROOM * seen.min(initial=0), _HEADROOM * seen.max(initial=0)
    step = np.float32((high - low) / _MAX_INPUT or 1)
    zero = np.uint8(round(-low / step))
    weights, weight_steps = _rounded(product.weights, seen)

    # The usual pairs of Quantize and Dequantize run four times slower wherever they are not fused.
    given, _, *bias = (Value(graph, name) for name in product.node.input)
    sums = graph.op("MatMulInteger", graph.op("QuantizeLinear", given, step, zero), weights, zero)
    result = sums.astype(np.float32) * (weight_steps * step)
    return result + bias[0] if bias else result


def _rounded(weights: Floats, seen: Floats) -> tuple[Floats, Floats]:
    """Whole numbers, and the size of each column's step.

    Rows are rounded in turn, and those still to come make up for the error, as far as their inputs
    go together (as in GPTQ).
    """
    steps = np.abs(weights).max(axis=0).clip(min=1e-12) / _MAX_WEIGHT
    moments = (seen.T @ seen).astype(np.float64)
    moments += _DAMPING * (moments.diagonal().mean() or 1) * np.eye(len(moments))
    shares = np.linalg.cholesky(np.linalg.inv(moments)).T
    wanted = (weights / steps).astype(np.float64)
    for row in range(len(wanted)):
        error = wanted[row] - wanted[row].round().clip(-_MAX_WEIGHT, _MAX_WEIGHT)
        wanted[row:] -= np.outer(shares[row, row:] / shares[row, row], error)
    return wanted.round().astype(np.int8), steps
