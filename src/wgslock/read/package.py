"""A Hub package as a kernel's source: its manifest, its cases, and our wgslock.json if it has one."""

from dataclasses import dataclass
from typing import Any, Literal

from wgslock.base.ledger import Ledger
from wgslock.read import schema
from wgslock.read.cases import file_entries, load
from wgslock.read.convert import convert
from wgslock.read.documents import Key, Place

CASE_FILES = ("test.json", "bench.json")
EXTRAS = "wgslock.json"
Patch = list[tuple[list[Key], Any]]  # a path in a value, and what belongs there


class Extras(schema.Node, frozen=True):
    """wgslock.json: what the Hub's format cannot say."""

    format: Literal[1] = 1
    manifest: Patch = []
    cases: dict[str, Patch] = {}  # in the kernel's order
    python: list[str] = []  # the cases whose hashes need code that a package does not hold
    strict: bool = False  # whether printing an undefined value is an error


@dataclass(frozen=True)
class Package:
    manifest: dict[str, Any]
    place: Place
    cases: list[tuple[Any, Place]]
    extras: Extras


def refuse_old_spec(manifest: Any, place: Place) -> None:
    if isinstance(manifest, dict) and isinstance(manifest.get("inputs"), list):
        raise (place / "inputs").error(
            "`inputs` is a list, as in manifest spec 1.0, which wgslock does not read. "
            "Use spec 2.1, where it maps each name to a port."
        )


def _patched(value: Any, patch: Patch, place: Place) -> Any:
    for path, extra in patch:
        try:
            holder = value
            for key in path[:-1]:
                holder = holder[key]
            holder[path[-1]] = extra
        except (LookupError, TypeError):
            raise place.error(f"{path} is not in the package. Build or fetch it again.") from None
    return value


def _refuse_python(value: Any, keys: tuple[str, ...], place: Place) -> None:
    """A package is data. Only the project's own kernel file can name code."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key in keys and isinstance(item, str) and item not in ("onnx", "snapshot"):
                raise (place / key).error(f"a package cannot name Python. Move `{key}` to the kernel file.")
            if isinstance(item, dict | list) and key not in ("derive", "attrs", "record", "vars", "provenance"):
                _refuse_python(item, keys, place / key)


def read_package(ledger: Ledger, folder: str, at: Place) -> Package:
    manifest, place = load(ledger, f"{folder}/manifest.json", at)
    refuse_old_spec(manifest, place)
    convert(manifest, schema.HubManifest, place)
    extras, beside = Extras(), place
    if ledger.find(f"{folder}/{EXTRAS}") is not None:
        raw, beside = load(ledger, f"{folder}/{EXTRAS}", at)
        extras = convert(raw, Extras, beside)
    _refuse_python(_patched(manifest, extras.manifest, beside), ("reference", "canonical", "compare", "render"), place)
    for key in manifest.keys() & {"package", "include", "lock", "uses", "cases"}:
        raise beside.error(f"a package cannot set `{key}`. Move it to the kernel file.")
    cases: dict[str, tuple[Any, Place]] = {}
    for name in (name for name in CASE_FILES if ledger.find(f"{folder}/{name}") is not None):
        raw, top = load(ledger, f"{folder}/{name}", at)
        for entry, here in file_entries(raw, top):
            title = convert(entry, schema.HubCase, here).name
            _refuse_python(_patched(entry, extras.cases.get(title, []), beside), ("generator",), here)
            _rebase_files(entry, folder, here)
            if title in cases:  # test.json and bench.json name their cases apart
                entry["name"] = title = f"{name.removesuffix('.json')}:{title}"
            cases[title] = entry, here
        if raw.get("tunableSpace"):
            manifest.setdefault("tunableSpace", raw["tunableSpace"])
    order = [title for title in extras.cases if title in cases]
    return Package(manifest, place, [cases[title] for title in dict.fromkeys([*order, *cases])], extras)


def _rebase_files(value: Any, folder: str, place: Place) -> None:
    """A package's .npy files lie in the package, and its cases can name no others."""
    for key, item in value.items():
        if key == "file" and isinstance(item, str):
            value[key] = inside(folder, item, place)
        elif isinstance(item, dict) and key not in ("attrs", "args", "record", "vars", "provenance"):
            _rebase_files(item, folder, place)


def inside(folder: str, name: str, place: Place) -> str:
    if {"", ".."} & set(name.replace("\\", "/").split("/")) or ":" in name:
        raise place.error(f"`{name}` lies outside the package. A package names only its own files.")
    return f"{folder}/{name}"
