"""The HTTP sidecar: a thin layer over `Predictor` and `Fleet`. Only its routes are public."""
