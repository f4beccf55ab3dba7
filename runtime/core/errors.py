"""Every exception that Dropoff raises on purpose."""


class DropoffError(Exception):
    """The base of the others. Its text is one line, fit to show to a user."""


class InputError(DropoffError, ValueError):
    """A file, an argument or an event cannot be used."""


class ModelError(DropoffError):
    """A model cannot be loaded, or cannot answer what it was asked."""


class DeviceError(DropoffError):
    """The device that was asked for is not available."""


class OsrmError(DropoffError):
    """The server is down, slow, refuses or has another map. The text holds no position."""


class OffTheMapError(OsrmError):
    """The server is well, but most of the places asked about are not on its map."""
