"""Print a name for results that changes with the code or with any FILE, so none is reused stale."""

import hashlib
import sys
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# All that stands between a file of trips and a trained model's answers.
_SOURCES = ("runtime/core", "runtime/engine", "runtime/files", "training", "export")
_LIBRARIES = {"lightgbm", "numpy", "scikit-learn", "torch"}


def fingerprint(files: Iterable[Path]) -> str:
    """Of contents alone, so a fresh clone or a moved data folder keeps its results."""
    sources = sorted(path for folder in _SOURCES for path in (ROOT / folder).rglob("*.py"))
    versions = sorted({(d.name, d.version) for d in distributions() if d.name in _LIBRARIES})
    whole = hashlib.sha256(repr(versions).encode())
    for path in (*sources, *files):
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:12]


if __name__ == "__main__":
    try:
        print(fingerprint(map(Path, sys.argv[1:])))
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}")
