"""What a dispatcher asks, worked out in numpy from a model's distributions."""
