"""SIGHUP asks the service to reload its model, and must not kill one that is still loading."""

import signal


def ignore_hangups() -> None:
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
