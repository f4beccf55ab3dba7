"""How good a model is: scores, their intervals and the report."""
