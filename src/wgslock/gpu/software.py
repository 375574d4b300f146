"""The pinned software driver: Mesa's lavapipe from conda-forge, in the user's cache."""

import os
import platform
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from wgslock.base.errors import MachineFault
from wgslock.base.tool import user_cache

VERSION = "26.2.3"
_LINUX_64_SHA256 = "b33364c47fb374dd6ddd8aa01ad811bd5b658a6427cefd2a14a5e11474390e18"


def prefix() -> Path:
    return user_cache() / f"lavapipe-{VERSION}"


def environment() -> dict[str, str]:
    """What makes a worker see this driver, and no other."""
    manifest = str(prefix() / f"share/vulkan/icd.d/lvp_icd.{platform.machine()}.json")
    loader = str(prefix() / "lib/libvulkan.so.1")
    return {"VK_DRIVER_FILES": manifest, "VK_ICD_FILENAMES": manifest, "WGSLOCK_VULKAN_LOADER": loader}


def is_installed() -> bool:
    needed = (prefix() / "complete", prefix() / "lib/libvulkan_lvp.so", *map(Path, environment().values()))
    return all(path.exists() for path in needed)


def install(say: Callable[[str], None]) -> None:
    if is_installed():
        return
    if sys.platform != "linux":
        raise MachineFault("no GPU was found, and the software driver is for Linux only. Install your GPU's driver.")
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from filelock import FileLock

    user_cache().mkdir(parents=True, exist_ok=True)
    with FileLock(user_cache() / "install.lock"):
        if is_installed():
            return
        say(f"Installing the software driver, Mesa lavapipe {VERSION}, from conda-forge into {prefix()} (80 MB, once).")
        shutil.rmtree(prefix(), ignore_errors=True)
        try:
            with ThreadPoolExecutor(1) as thread:  # the caller's thread may be running a loop
                thread.submit(asyncio.run, _fetch()).result()
        except Exception as error:  # rattler's errors share no base class
            raise MachineFault(
                f"the software driver could not be installed: {str(error).strip()[:300].rstrip('.')}. "
                "Check the network and run again, or use a machine with a GPU."
            ) from None
        finally:
            shutil.rmtree(user_cache() / "downloads", ignore_errors=True)
        (prefix() / "complete").touch()


async def _fetch() -> None:
    import rattler

    downloads = user_cache() / "downloads"
    channel = os.environ.get("WGSLOCK_CONDA_CHANNEL", "conda-forge")
    gateway = rattler.Gateway(cache_dir=downloads)
    build = f"[sha256={_LINUX_64_SHA256}]" if platform.machine() == "x86_64" else ""
    specs = [f"mesa-lavapipe=={VERSION}{build}", "libvulkan-loader==1.4.357.0"]
    records = await rattler.solve([channel], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix(), cache_dir=downloads, show_progress=False, execute_link_scripts=False)
