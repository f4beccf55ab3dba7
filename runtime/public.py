"""The names that `runtime` exports."""

from .core.errors import DeviceError, DropoffError, InputError, ModelError
from .core.predictions import Prediction, Predictions
from .core.trips import Trip, Trips
from .dispatch.forecast import Forecast
from .dispatch.jobs import Job, Step
from .dispatch.results import Advice, Arrivals, LikelyAreas, Ranking, Supply
from .fleet.cabs import Cab
from .fleet.fleet import Fleet
from .fleet.outcomes import FleetStats
from .predictor import Predictor

__all__ = [
    "Advice",
    "Arrivals",
    "Cab",
    "DeviceError",
    "DropoffError",
    "Fleet",
    "FleetStats",
    "Forecast",
    "InputError",
    "Job",
    "LikelyAreas",
    "ModelError",
    "Prediction",
    "Predictions",
    "Predictor",
    "Ranking",
    "Step",
    "Supply",
    "Trip",
    "Trips",
]
