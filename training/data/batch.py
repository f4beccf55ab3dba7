"""What one step of training is given."""

from typing import NamedTuple

from torch import Tensor

AHEAD_S = (60.0, 180.0, 300.0)


class Batch(NamedTuple):
    """The network's inputs, and then what it should say."""

    window_km: Tensor
    elapsed_s: Tensor
    ids: Tensor
    destination_km: Tensor
    remaining_s: Tensor
    label_clusters: Tensor
    label_weights: Tensor
    weight: Tensor
    ahead_km: Tensor  # From the cab to where it is after each of AHEAD_S, or to its trip's end.
