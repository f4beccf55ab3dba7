"""Prove that an exported graph, as the runtime serves it, gives the network's answers."""

import numpy as np
import torch

from runtime.core.errors import ModelError
from runtime.engine import spec
from runtime.engine.loop import encoded
from runtime.engine.model import Model
from training.model.network import Network

from .random_trips import random_trips

BATCH_SIZES = (1, 2, 1001)
MAX_GAP_M = 1.0
_OTHER_LIMITS = {spec.REMAINING: 1.0, spec.PROBABILITIES: 1e-3, spec.RIDE: 1e-2}


def require_agreement(graph: bytes, network: Network) -> float:
    """The largest gap in the point or the radius, in metres. Raises if any output is off."""
    model, gaps_m = Model(graph, "cpu"), []
    names = [name for name in model.session.widths if name not in (spec.CENTRES, spec.SPREADS)]
    for size in BATCH_SIZES:
        feed, _ = encoded(model.spec, random_trips(model.spec, size))
        with torch.no_grad():
            expected = network.eval()(*(torch.from_numpy(feed[name]) for name in spec.INPUTS))
        for name, served in zip(names, model.session.run(names, feed), strict=True):
            gap = float(np.linalg.norm(served - getattr(expected, name).numpy(), axis=1).max())
            if name not in _OTHER_LIMITS:
                gaps_m.append(gap := gap * 1000)
            if not gap <= _OTHER_LIMITS.get(name, MAX_GAP_M):
                unit = "" if name in _OTHER_LIMITS else " m"
                raise ModelError(
                    f"nothing was written: {name} differs from PyTorch by {gap:.3g}{unit} "
                    f"in a batch of {size}"
                )
    return max(gaps_m)
