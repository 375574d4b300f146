"""Loads wgpu or Dawn. Only a worker imports this."""

import copy
import ctypes
import importlib
import os
import re
from functools import cache
from typing import Any

from wgslock.base.errors import MachineFault
from wgslock.gpu.adapters import RUNTIMES


@cache
def library(runtime: str) -> Any:
    if loader := os.environ.get("WGSLOCK_VULKAN_LOADER"):
        ctypes.CDLL(loader)  # the runtime asks for it by name, and gets the one that is loaded
    try:
        module = importlib.import_module(RUNTIMES[runtime])
    except ImportError as error:
        raise MachineFault(f"the {runtime} runtime is missing ({error}). Install wgslock's `dawn` extra.") from None
    if runtime == "wgpu":
        extras = importlib.import_module("wgpu.backends.wgpu_native.extras")
        extras.set_instance_extras(backends=["Vulkan", "Metal", "DX12"])  # or a missing driver silently becomes OpenGL
        _shorten_preamble(native().ffi._parser)
    return module


def native() -> Any:
    """wgpu's cffi binding."""
    return importlib.import_module("wgpu.backends.wgpu_native._ffi")


def _shorten_preamble(parser: Any) -> None:
    """cffi parses all of a header's typedefs again before each C type that it first meets, which is
    half of a worker's start. Only the typedefs that the type names affect how it parses."""

    def parse(source: str) -> Any:
        named = {f"typedef {word}" for word in re.findall(r"\w+", source)}
        brief = copy.copy(parser)
        brief._declarations = named & parser._declarations.keys()
        return type(parser)._parse(brief, source)

    parser._parse = parse
