"""Tunes Python's garbage collector in the processes that are wgslock's own. The API leaves it alone."""

import atexit
import gc


def collect_seldom() -> None:
    """Modules, plans and compiled shaders are many lasting objects, which are slow to scan, also at exit."""
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)
