"""Finished trips replayed as a day of jobs, to compare ways of dispatching in a closed loop."""
