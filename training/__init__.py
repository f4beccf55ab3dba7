"""Train and evaluate Dropoff models. Its commands are public; its modules are not."""
