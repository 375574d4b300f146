"""Facts about this installation, such as library versions, found without importing any library."""

import os
import sys
from functools import cache
from pathlib import Path

from wgslock.base.files import key

PACKAGE = Path(__file__).parent.parent


@cache
def installed() -> dict[str, str]:
    """Installed distributions and their versions."""
    found: dict[str, str] = {}
    for folder in filter(os.path.isdir, sys.path):
        for entry in os.listdir(folder):
            if entry.endswith(".dist-info"):
                name, _, version = entry.removesuffix(".dist-info").partition("-")
                found.setdefault(name.lower(), version)
    return found


def versions(*names: str) -> str:
    return " ".join(f"{name}=={installed().get(name)}" for name in names)


@cache
def tool_key() -> str:
    """A cache key that changes with wgslock's own source, and with the libraries that affect its results."""
    sources = []
    for folder, subfolders, names in os.walk(PACKAGE):
        subfolders[:] = sorted(name for name in subfolders if name != "__pycache__")
        for name in sorted(name for name in names if name.endswith(".py")):
            with open(f"{folder}/{name}", "rb", buffering=0) as file:  # every no-op reads them all
                source = file.read()
            sources.append(source.replace(b"\r\n", b"\n") if b"\r" in source else source)
    return key(versions("jinja2", "pyyaml", "msgspec", "numpy", "ml_dtypes"), b"\0".join(sources))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def user_cache() -> Path:
    """Where drivers and adapter identities are kept, for all of a user's projects."""
    if folder := os.environ.get("WGSLOCK_CACHE_DIR"):
        return Path(folder).absolute()
    from platformdirs import user_cache_path  # imported late: `build` and `check-drift` never need it

    return user_cache_path("wgslock", appauthor=False)
