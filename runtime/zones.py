"""An operator's zones. They need shapely, so `import runtime` leaves them alone."""

from .dispatch.zones import Zones

__all__ = ["Zones"]
