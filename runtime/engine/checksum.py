"""A checksum that travels inside the ONNX file that it covers.

It is the metadata property `dropoff_sha256`, appended as the file's last field, so that no host
needs to parse the graph to check it: the digest is of every byte before that field.
"""

import hashlib

from ..core.errors import ModelError

KEY = b"dropoff_sha256"

_DIGITS = 64
# Protobuf for ModelProto.metadata_props (field 14), up to the entry's value.
_ENTRY = b"\x0a%c%s\x12%c" % (len(KEY), KEY, _DIGITS)
FIELD = b"\x72%c%s" % (len(_ENTRY) + _DIGITS, _ENTRY)


def verify(graph: bytes) -> None:
    """Refuse a file whose bytes do not match its checksum. One without a checksum passes."""
    covered, field, rest = graph.rpartition(FIELD)
    # Protobuf writes a file's fields in one order, so a tool that adds a property keeps `covered`.
    if field and rest[:_DIGITS] != digest(covered):
        raise ModelError(
            "it is damaged: its bytes do not match its checksum. Copy or export it again or, "
            f"if you changed it on purpose, remove its metadata property {KEY.decode()}"
        )


def digest(graph: bytes) -> bytes:
    return hashlib.sha256(graph).hexdigest().encode()
