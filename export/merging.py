"""Fewer nodes for the same arithmetic: for one trip, starting a node costs more than its sums."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

_PLAIN_GEMM = {"alpha": 1.0, "beta": 1.0, "transA": 0, "transB": 0}


def merge_products(graph: onnx.GraphProto, name: str) -> None:
    """Turn the products of the input `name` and a constant matrix into one, and a Split."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    products = [
        node
        for node in graph.node
        if node.op_type in ("MatMul", "Gemm")
        and node.input[0] == name
        and all(operand in constants for operand in node.input[1:])
        and all(helper.get_attribute_value(a) == _PLAIN_GEMM[a.name] for a in node.attribute)
    ]
    if len(products) < 3:  # Two would become two again.
        return
    matrices, biases = [], []
    for node in products:
        matrix, *bias = (numpy_helper.to_array(constants[operand]) for operand in node.input[1:])
        matrices.append(matrix)
        biases += bias or [np.zeros_like(matrix[0])]
        graph.node.remove(node)

    arrays = np.hstack(matrices), np.hstack(biases), np.array(list(map(len, biases)), np.int64)
    weight, offset, widths, whole = (f"{name}_{n}" for n in ("weight", "bias", "widths", "product"))
    graph.initializer.extend(map(numpy_helper.from_array, arrays, (weight, offset, widths)))
    parts = [node.output[0] for node in products]
    graph.node.insert(0, helper.make_node("Gemm", [name, weight, offset], [whole]))
    graph.node.insert(1, helper.make_node("Split", [whole, widths], parts, axis=1))
