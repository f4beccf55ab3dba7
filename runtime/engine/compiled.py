"""Put the compiled loop in the place of loop.py, if there is one that was built from this source.

A build is named for its source's digest, so Python itself never finds it, and an edit leaves it
unused. setup.py runs this file for that name, so it imports nothing from the package.
"""

import hashlib
import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

_FOLDER = Path(__file__).parent


def build_name() -> str:
    source = b"".join((_FOLDER / name).read_bytes() for name in ("loop.py", "loop.pxd"))
    return f"loop-{hashlib.sha256(source).hexdigest()[:12]}{EXTENSION_SUFFIXES[0]}"


def use_build() -> bool:
    """Whether there is one. A clone may borrow that of a plain install of the same source."""
    if os.environ.get("DROPOFF_UNCOMPILED") or not (_FOLDER / "loop.pxd").is_file():
        return False
    name = build_name()
    for folder in (_FOLDER, *(Path(root, "runtime", "engine") for root in sys.path)):
        if os.path.isfile(folder / name):
            found = spec_from_file_location(f"{__package__}.loop", folder / name)
            assert found is not None
            assert found.loader is not None
            sys.modules[found.name] = module = module_from_spec(found)
            found.loader.exec_module(module)
            return True
    return False
