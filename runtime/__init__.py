"""Where, when and how surely a taxi will come free, from its GPS trace so far."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Only this variable, set before onnxruntime is imported, stops all of its telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from .public import *  # noqa: F403
else:
    # On first use, so that a command can set its signals before numpy and onnxruntime load.
    def __getattr__(name: str) -> Any:
        public = import_module(".public", __name__)
        if name != "__all__" and name not in getattr(public, "__all__", ()):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(public, name))

    def __dir__() -> list[str]:
        return [*__getattr__("__all__")]
