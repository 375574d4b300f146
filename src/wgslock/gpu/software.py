"""The pinned software driver: Mesa's lavapipe from conda-forge, in the user's cache."""

import sys
from collections.abc import Callable
from pathlib import Path

from wgslock.base.errors import MachineFault
from wgslock.base.files import key
from wgslock.base.installation import user_cache
from wgslock.gpu.software_pins import PACKAGES, VERSION


def pins_key() -> str:
    """Changes with any package. The adapter's name does not: it gives the LLVM that Mesa was built against."""
    return key(*PACKAGES, *PACKAGES.values())[:12]


def prefix() -> Path:
    return user_cache() / f"lavapipe-{VERSION}-{pins_key()}"


def environment() -> dict[str, str]:
    """What makes a worker see this driver, and no other."""
    manifest = str(prefix() / "share/vulkan/icd.d/lvp_icd.x86_64.json")
    loader = str(prefix() / "lib/libvulkan.so.1")
    return {"VK_DRIVER_FILES": manifest, "VK_ICD_FILENAMES": manifest, "WGSLOCK_VULKAN_LOADER": loader}


def is_installed() -> bool:
    needed = (prefix() / "complete", prefix() / "lib/libvulkan_lvp.so", *map(Path, environment().values()))
    return all(path.exists() for path in needed)


def install(say: Callable[[str], None]) -> None:
    if is_installed():
        return
    import platform  # imported late, since every no-op loads this module
    import subprocess

    if sys.platform != "linux" or platform.machine() != "x86_64":
        raise MachineFault(
            "no GPU was found, and the software driver is for Linux on x86-64 only. Verify with `--runtime simulator`, "
            "which needs no driver; to write records, install your GPU's driver."
        )
    say(f"Installing the software driver, Mesa lavapipe {VERSION}, from conda-forge into {prefix()} (80 MB, once).")
    command = [sys.executable, "-P", "-m", "wgslock.gpu.software_installer"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if not is_installed():
        cause = " ".join(done.stdout.split())[:300].rstrip(".") or f"the installer ended with status {done.returncode}"
        raise MachineFault(
            f"the software driver could not be installed: {cause}. "
            "Check the network and run again, or verify with `--runtime simulator`, which needs no driver."
        )
