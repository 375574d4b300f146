"""The commands as doit tasks. A project's dodo.py is `from wgslock.tasks import *`.

doit only dispatches. Every task always runs, and wgslock's own freshness check skips what stands.
"""

import atexit
import itertools
import json
import os
import sys
from collections.abc import Iterator
from fnmatch import filter as matching
from functools import cache
from pathlib import Path
from typing import Any

from doit.exceptions import InvalidCommand, TaskFailed
from doit.task import Task

from wgslock.base.errors import Problem, near_miss
from wgslock.base.files import load_state, read_if_present, save_state
from wgslock.base.project import Project
from wgslock.commands.session import machine_fault
from wgslock.commands.table import COMMANDS, DEFAULT, FLAGS, options_of, perform
from wgslock.report.document import Report
from wgslock.report.publish import publish

__all__ = ["DOIT_CONFIG", "task_wgslock"]

DOIT_CONFIG = {"default_tasks": [DEFAULT], "dep_file": ".wgslock/doit.json", "backend": "json", "verbosity": 2}
_RENAMED = {"list": "list-plan"}  # doit has a `list` of its own; its `clean` calls ours
_report = Report()
_LOADER = os.getpid()


def _discard_if_damaged(state: Path) -> None:
    """doit opens its state before it loads any task, and would stop at a damaged file."""
    try:
        json.loads(read_if_present(state) or b"").keys()
    except (ValueError, AttributeError):
        state.unlink(missing_ok=True)


_discard_if_damaged(Path(str(DOIT_CONFIG["dep_file"])))


def _swallowed(flag: str) -> list[str]:
    """doit takes any word with `=` for a variable, even the value in `--tunable TILE=32`."""
    return [value for word, value in itertools.pairwise(sys.argv) if word == f"--{flag}" and "=" in value]


@cache
def _parameter(name: str) -> dict[str, Any]:
    kind = bool if _swallowed(name) else FLAGS[name].type
    return {
        "name": name,
        "long": name,
        "type": kind,
        "default": {bool: False, list: []}.get(kind),
        "help": FLAGS[name].help,
    }


def _action(project: Project, command: str, kernels: list[str], task: Task) -> TaskFailed | None:
    values = {name: (task.options or {}).get(name) for name in COMMANDS[command].flags}
    for name in values:
        if values[name] and (lost := _swallowed(name)):
            values[name] = lost if FLAGS[name].type is list else lost[-1]
    try:
        code = perform(project, command, options_of(command, [*kernels, *(task.pos_arg_val or ())], values), _report)
    except Problem as problem:
        return TaskFailed(str(problem))
    if os.getpid() != _LOADER:
        save_state(project.state / f"doit-{_LOADER}-{os.getpid()}", _report.document())
    return TaskFailed(f"exit code {code}", report=False) if code else None


def _join_reports(project: Project) -> None:
    """Under `doit -n`, each process has reported its own tasks only."""
    if parts := sorted(project.state.glob(f"doit-{_LOADER}-*")):
        for part in parts:
            _report.absorb(load_state(part))
            part.unlink()
        publish(project, _report.document())


def _task(project: Project, command: str, kernel: str | None) -> Task:
    entry, base, kernels = COMMANDS[command], _RENAMED.get(command, command), [kernel] if kernel else []

    def run(task: Task) -> TaskFailed | None:
        return _action(project, command, kernels, task)

    def clean(dryrun: bool) -> None:
        if not dryrun and perform(project, "clean", options_of("clean", kernels, {})):
            raise InvalidCommand("wgslock could not clean")

    return Task(
        f"{base}:{kernel}" if kernel else base,
        [run],
        params=[_parameter(name) for name in entry.flags],
        pos_arg="targets" if entry.targets not in ("kernel", "") else None,
        clean=[clean] if command in (DEFAULT, "build") else (),
        doc=entry.help,
        subtask_of=base if kernel else None,
        io={"capture": False},
        verbosity=2,
    )


def _other_tasks() -> list[str]:
    """Those that the project's own dodo.py adds."""
    names = (name for name in dir(sys.modules.get("dodo")) if name.startswith("task_"))
    return [name.removeprefix("task_") for name in names if name != "task_wgslock"]


def _subtasks_matter() -> bool:
    """Making them slows a no-op, so they are left out where nothing can name one."""
    settings = getattr(sys.modules.get("dodo"), "DOIT_CONFIG", None)
    plain = set(sys.argv[1:]) <= COMMANDS.keys() - {"list", "clean"}
    return not plain or bool(_other_tasks()) or settings is None or settings.get("default_tasks") != [DEFAULT]


def _refuse_silent_arguments(names: list[str]) -> None:
    """doit would run nothing for a pattern that matches nothing, and the default for `task:a=b`."""
    ours = tuple({name.partition(":")[0] + ":" for name in names})
    others = _other_tasks()
    for before, word in itertools.pairwise(sys.argv):
        pattern = "*" in word and not word.startswith("-") and FLAGS.get(before[2:], FLAGS["why"]).type is bool
        unmatched = pattern and not matching(names, word) and not matching(others, word.partition(":")[0])
        if unmatched or (word.startswith(ours) and "=" in word):
            raise InvalidCommand(f"no task matches `{word}`. {near_miss(word, names)}")


def task_wgslock() -> Iterator[Task]:
    """A lockfile and a test gate for WebGPU kernels."""
    try:
        project = Project(Path.cwd())
        kernels = list(project.kernels())
        project.make_state()
    except (Problem, OSError) as problem:
        raise InvalidCommand(str(problem if isinstance(problem, Problem) else machine_fault(problem))) from None
    atexit.register(_join_reports, project)
    commands = [name for name in COMMANDS if name != "clean"]
    tasks = [_task(project, command, None) for command in commands]
    kernels = kernels if _subtasks_matter() else []
    tasks += [_task(project, c, kernel) for c in commands if COMMANDS[c].targets == "kernel" for kernel in kernels]
    _refuse_silent_arguments([task.name for task in tasks])
    yield from tasks
