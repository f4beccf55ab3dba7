"""Where, when and how surely a taxi will come free, from its GPS trace so far."""

from .core.errors import DeviceError, DropoffError, InputError, ModelError
from .core.predictions import Prediction, Predictions
from .core.trips import Trip, Trips
from .dispatch.forecast import Forecast
from .fleet.fleet import Fleet
from .predictor import Predictor

__all__ = [
    "DeviceError",
    "DropoffError",
    "Fleet",
    "Forecast",
    "InputError",
    "ModelError",
    "Prediction",
    "Predictions",
    "Predictor",
    "Trip",
    "Trips",
]
