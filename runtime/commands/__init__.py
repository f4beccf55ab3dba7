"""The command line: options, pictures and the co-process."""
