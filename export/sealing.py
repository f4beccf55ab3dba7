"""Give a model file the checksum that the runtime verifies."""

from runtime.engine import checksum


def sealed(graph: bytes) -> bytes:
    """`graph`, which must have no checksum yet, with one."""
    return graph + checksum.FIELD + checksum.digest(graph)
