"""The time left given the destination: the tensor form of runtime.engine.ride_time."""

import math

import torch
from torch import Tensor, nn

from runtime.engine.spec import (
    RIDE_LOG_MEDIAN_LIMITS,
    RIDE_LOG_SCALE_LIMITS,
    RIDE_REACHES_KM,
    RIDE_TERMS,
)


def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Filled on the device: a copy from the host would make a GPU wait at every step."""
    return torch.stack([torch.full((), value, device=device) for value in values])


def ride_layer(width: int) -> nn.Linear:
    """From the hidden layer to the terms. It starts at a town's pace, 200 s * km^0.7."""
    layer = nn.Linear(width, RIDE_TERMS)
    with torch.no_grad():
        layer.weight.mul_(0.1)
        layer.bias.zero_()[:2] = torch.tensor([math.log(200), math.log(0.25)])
        layer.bias[2] = 0.7
    return layer


def ride_logs(terms: Tensor, to_go_km: Tensor) -> Tensor:
    """Two columns: the logarithms of the median in seconds, and of the scale."""
    far, spread, east, north = terms[:, 2:].unflatten(1, (-1, 4)).unbind(2)
    padded_km = to_go_km.norm(dim=1, keepdim=True) + constant(RIDE_REACHES_KM, terms.device)
    turn = (east * to_go_km[:, :1] + north * to_go_km[:, 1:]) / padded_km
    log_median = terms[:, 0] + (far * padded_km.log() + turn).sum(1)
    log_scale = terms[:, 1] + (spread * padded_km.log()).sum(1)
    limited = log_median.clamp(*RIDE_LOG_MEDIAN_LIMITS), log_scale.clamp(*RIDE_LOG_SCALE_LIMITS)
    return torch.stack(limited, dim=1)
