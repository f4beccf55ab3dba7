"""The live state of a fleet, built from its events."""
