"""A cache of observations that machines share, at any fsspec URL.

It holds packs, `<adapter's key>/<kernel>/<time>-<content's key>`, which are never changed. Reading is
one listing and one batch of fetches; writing adds a batch of fetches and one of stores.
"""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from wgslock.base.errors import MachineFault
from wgslock.base.files import key
from wgslock.base.tool import installed, tool_key
from wgslock.golden.store import pack, unpack
from wgslock.golden.trial import Trial
from wgslock.gpu.adapters import Target
from wgslock.gpu.job import Seen

_NEWEST = 64  # packs of one kernel that are read
_SECONDS = 30.0  # that the cache may take to read or to write


def _fetch(filesystem: Any, paths: list[str]) -> list[bytes | Exception]:
    return list(filesystem.cat_ranges(paths, None, None)) if paths else []


class SharedCache:
    """Whatever goes wrong here costs time and one warning. The URL may hold credentials, so neither
    it nor any error's text is ever shown."""

    def __init__(self, url: str, warn: Callable[[str], None]) -> None:
        if "fsspec" not in installed():
            raise MachineFault("`--cache` needs fsspec. Install wgslock's `cache` extra, or `s3` for S3.")
        self._url, self._warn, self._warned, self._down = url, warn, False, False
        self._listings: dict[str, list[str]] = {}
        for name in ("fsspec", "s3fs", "aiobotocore", "botocore", "aiohttp"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)

    def _complain(self, what: str) -> None:
        if not self._warned:
            self._warn(f"warning: the shared cache {what}. That costs time, and changes no verdict.")
        self._warned = True

    def _attempt(self, verb: str, target: Target, work: Callable[[Any, str], Any]) -> Any:
        """Call `work(filesystem, folder)` with a deadline. None if it fails."""
        outcome: list[Any] = []

        def run() -> None:
            try:
                from fsspec.core import url_to_fs

                filesystem, root = url_to_fs(self._url)
                outcome.append(work(filesystem, f"{root.rstrip('/')}/{key(target.identity, tool_key())}"))
            except Exception as error:  # each backend has errors of its own
                outcome.append(error)

        if self._down:
            return None
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        thread.join(_SECONDS)
        if outcome and not isinstance(outcome[0], Exception):
            return outcome[0]
        cause = type(outcome[0]).__name__ if outcome else "no answer in time"
        self._complain(f"could not be {verb} ({cause}); check its URL, its credentials and its fsspec backend")
        self._down = True
        return None

    def _listing(self, filesystem: Any, folder: str) -> list[str]:
        if folder not in self._listings:
            self._listings[folder] = sorted(filesystem.find(folder), reverse=True)
        return self._listings[folder]

    def lend(self, target: Target, trials: list[Trial]) -> None:
        def fetch(filesystem: Any, folder: str) -> dict[str, list[Any]]:
            names = self._listing(filesystem, folder)
            wanted = {t.kernel: [name for name in names if name.split("/")[-2] == t.kernel][:_NEWEST] for t in trials}
            paths = [name for group in wanted.values() for name in group]
            packs = dict(zip(paths, _fetch(filesystem, paths), strict=True))
            return {kernel: [(name, packs[name]) for name in reversed(group)] for kernel, group in wanted.items()}

        packs = (self._attempt("read", target, fetch) if trials else None) or {}
        for trial in trials:
            found: dict[str, Seen] = {}
            for name, data in packs.get(trial.kernel, ()):
                if not isinstance(data, bytes) or not name.endswith(key(data)):
                    self._complain("holds a damaged pack")
                found |= unpack(data, trial.keys)[0] if isinstance(data, bytes) else {}
            trial.adopt(found)

    def collect(self, target: Target, trials: list[Trial]) -> None:
        """Write what each kernel's passing cases rest on, unless the same pack is there and whole."""
        packs = {}
        for trial in trials:
            passing = [subject for subject in trial.subjects if not trial.verdict(subject).findings()]
            keys = sorted({name for subject in passing for name in (subject.key, *subject.keys)} & trial.seen.keys())
            if keys:
                packs[trial.kernel] = pack({name: replace(trial.seen[name], shared=False, against="") for name in keys})

        def store(filesystem: Any, folder: str) -> bool:
            ours = tuple(map(key, packs.values()))
            twins = [name for name in self._listing(filesystem, folder) if name.endswith(ours)]
            known = {key(data) for data in _fetch(filesystem, twins) if isinstance(data, bytes)}
            new = {
                f"{folder}/{k}/{time.time_ns():020}-{key(data)}": data
                for k, data in packs.items()
                if key(data) not in known
            }
            for name in () if filesystem.async_impl else new:  # object stores have no folders to make
                filesystem.makedirs(name.rpartition("/")[0], exist_ok=True)
            filesystem.pipe(new)
            return True

        if packs:
            self._attempt("written", target, store)
