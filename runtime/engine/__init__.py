"""A trip in, an answer out: the model file, its session, screening and the window."""
