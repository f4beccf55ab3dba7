"""Turn a trained network into a self-describing graph."""

import logging
import warnings
from pathlib import Path

import onnx
import onnxscript.optimizer
import torch
from torch import Tensor, nn

from runtime.commands.whole_file import whole_file
from runtime.core.errors import ModelError
from runtime.engine import spec
from training.fitting.checkpoint import Checkpoint
from training.model.network import Network

from .graphs import described_as
from .merging import merge_products
from .parity import require_agreement

OPSET, IR_VERSION = 18, 10
_FOLD_UP_TO_ELEMENTS = 1 << 30


def export(state: Checkpoint, path: Path) -> float:
    """Write the model, and return its largest gap from PyTorch in metres."""
    with whole_file(path) as file:
        graph, gap_m = proven(state)
        file.write(graph)
    return gap_m


def proven(state: Checkpoint) -> tuple[bytes, float]:
    """A finished run's graph, and its largest gap from PyTorch in metres."""
    if not state.finished:
        raise ModelError("the run is unfinished: go on with it by dropoff train --resume")
    graph = freeze(state)
    return graph, require_agreement(graph, state.network)


def freeze(state: Checkpoint) -> bytes:
    network = state.network.eval()
    served = _Served(network).eval()
    # An example batch of 1 would be frozen into the graph.
    example = (
        torch.zeros(3, 2 * len(state.spec.slots)),
        torch.zeros(3, 1),
        torch.zeros(3, len(state.spec.info.inputs), dtype=torch.int64),
    )
    model = trace(served, example, spec.INPUTS, served.names)
    merge_products(model.graph, spec.WINDOW)
    if network.recipe.head != "direct":
        _expose(model, spec.CENTRES, network.centres_km)
        _expose(model, spec.SPREADS, network.spreads_km)
    return described_as(model, state.spec)


def trace(
    module: nn.Module, example: tuple[Tensor, ...], inputs: tuple[str, ...], outputs: list[str]
) -> onnx.ModelProto:
    """A graph for any batch size, with all that depends on weights alone folded to constants."""
    batch = torch.export.Dim("batch")
    logging.disable(logging.WARNING)  # The exporter's notes are about itself.
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                module,
                example,
                input_names=inputs,
                output_names=outputs,
                dynamic_shapes=tuple({0: batch} for _ in example),
                opset_version=OPSET,
                dynamo=True,
                optimize=False,
                verbose=False,
            )
            assert program is not None
            onnxscript.optimizer.optimize(
                program.model,
                input_size_limit=_FOLD_UP_TO_ELEMENTS,
                output_size_limit=_FOLD_UP_TO_ELEMENTS,
            )
    finally:
        logging.disable(logging.NOTSET)
    model: onnx.ModelProto = program.model_proto
    model.ir_version = IR_VERSION
    graph = model.graph
    # They hold stack traces, with the paths of the machine that exported.
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        del part.metadata_props[:]
    return model


class _Served(nn.Module):
    """The outputs that the recipe trained, in a fixed order."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.names = [spec.POINT]
        if network.focus is not None:
            self.names += [spec.RADIUS, spec.REMAINING]
        # A softmax trained by distance alone is no better a guess than a uniform one.
        if network.recipe.label_clusters:
            self.names += [spec.PROBABILITIES]
        if network.recipe.ride_time:
            self.names += [spec.RIDE]

    def forward(self, window_km: Tensor, elapsed_s: Tensor, ids: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network(window_km, elapsed_s, ids)
        return tuple(getattr(outputs, name) for name in self.names)


def _expose(model: onnx.ModelProto, name: str, values: Tensor) -> None:
    """Make a constant an output too, so that a host can read it without parsing the file."""
    constant = onnx.numpy_helper.from_array(values.detach().numpy(), name)
    graph = model.graph
    for twin in [
        i for i in graph.initializer if (i.dims, i.raw_data) == (constant.dims, constant.raw_data)
    ]:
        for node in graph.node:
            node.input[:] = [name if used == twin.name else used for used in node.input]
        graph.initializer.remove(twin)
    graph.initializer.append(constant)
    graph.output.append(onnx.helper.make_tensor_value_info(name, constant.data_type, constant.dims))
