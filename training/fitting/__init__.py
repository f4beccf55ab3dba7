"""A training run: the loop, calibration and checkpoints."""
