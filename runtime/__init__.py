"""Where, when and how surely a taxi will come free, from its GPS trace so far."""

from .errors import DeviceError, DropoffError, InputError, ModelError
from .fleet import Fleet
from .forecast import Forecast
from .predictions import Prediction, Predictions
from .predictor import Predictor
from .trips import Trip, Trips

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
