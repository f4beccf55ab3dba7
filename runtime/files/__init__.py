"""Readers of trips, in every form that fleets keep them."""
