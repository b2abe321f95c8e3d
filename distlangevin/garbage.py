"""The garbage collector's settings, for the processes that we start ourselves."""

import atexit
import gc


def collect_less_often() -> None:
    """By default it rescans the libraries' objects many times, and again at exit, for a fifth of a small run's time."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
