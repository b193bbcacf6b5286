"""Process-wide settings, for a `__main__` module alone to ask for."""

import signal

from vibelang.process.family import adopt_orphans


def own_this_process() -> None:
    """SIGTERM and SIGHUP become `KeyboardInterrupt`, and the orphans of our commands become our children."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    adopt_orphans()
