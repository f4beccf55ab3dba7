"""Trips, predictions, statuses, errors, time, ids and geometry. No model, and no I/O."""
