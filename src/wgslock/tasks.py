"""The commands as doit tasks. A project's dodo.py is `from wgslock.tasks import *`.

doit only dispatches. Every task always runs, and wgslock's own freshness check skips what stands.
"""

import atexit
import itertools
import json
import os
import re
import sys
import threading
from collections.abc import Iterator
from fnmatch import filter as matching
from functools import cache, partial
from pathlib import Path
from typing import Any

from doit.doit_cmd import DoitMain
from doit.exceptions import InvalidCommand, TaskFailed
from doit.task import Task

from wgslock.base.errors import Problem, machine_fault, near_miss
from wgslock.base.files import key, load_state, read_if_present, save_state
from wgslock.base.garbage import collect_seldom
from wgslock.base.project import ProjectConfig
from wgslock.commands.registry import COMMANDS, DEFAULT, FLAGS, options_of, perform
from wgslock.model.findings import Finding, Kind, finding_of
from wgslock.report.document import Report
from wgslock.report.publish import publish, withdraw_last

__all__ = ["DOIT_CONFIG", "task_wgslock"]

DOIT_CONFIG = {"default_tasks": [DEFAULT], "dep_file": ".wgslock/doit.json", "backend": "json", "verbosity": 2}
_RENAMED = {"list": "list-plan"}  # doit has a `list` of its own; its `clean` calls ours
_report = Report()
_started: list[str] = []
_UNFINISHED = Finding(kind=Kind.INTERRUPTED, message="doit stopped before its tasks ended. Run it again.")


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


def _paths(task: Task) -> list[str]:
    """A task's positional arguments, with those that doit took for variables because they hold `=`."""
    given = list(task.pos_arg_val or ())
    if not task.pos_arg or task.name not in sys.argv:
        return given
    paths = []
    for before, word in itertools.pairwise(sys.argv[sys.argv.index(task.name) :]):
        if before.startswith("--") and before[2:] in FLAGS:
            continue
        variable = re.fullmatch(r"\w+=[^./\\]*", word) and not os.path.exists(word)
        if word in given or ("=" in word and not word.startswith("-") and not variable):
            paths.append(word)
    return paths


def _action(project: ProjectConfig, command: str, kernels: list[str], loader: int, task: Task) -> TaskFailed | None:
    """`loader` is the id of doit's own process. Under `doit -n` this runs in another, or in a thread."""
    _started.append(command)
    values = {name: (task.options or {}).get(name) for name in COMMANDS[command].flags}
    for name in values:
        if values[name] and (lost := _swallowed(name)):
            values[name] = lost if FLAGS[name].type is list else lost[-1]
    parallel = os.getpid() != loader or threading.current_thread() is not threading.main_thread()
    report, part = Report() if parallel else _report, project.state / f"doit-{loader}-{key(task.name)}"
    if parallel:
        save_state(part, _failure(command, _UNFINISHED) if COMMANDS[command].reported else None)
    try:
        options = options_of(command, [*kernels, *_paths(task)], values)
    except Problem as problem:
        if COMMANDS[command].reported:
            report.absorb(_failure(command, finding_of(problem)))
            withdraw_last(project.root, sys.argv[1:])
        failure = TaskFailed(str(problem))
    else:
        code = perform(project, command, options, report, held=parallel)
        failure = TaskFailed(f"exit code {code}", report=False) if code else None
    if parallel:
        save_state(part, report.document() if report.commands else None)
    return failure


def _failure(command: str, finding: Finding) -> dict[str, Any]:
    report = Report()
    report.commands.append(command)
    report.fail(finding)
    return report.document()


def _parts(project: ProjectConfig) -> list[Path]:
    """Under `doit -n`, each task saves its report in one of these."""
    return sorted(project.state.glob(f"doit-{os.getpid()}-*"))


def _finish(project: ProjectConfig, withdraw_if_idle: bool) -> None:
    """Join the reports of parallel tasks. Until now there is none, so a kill leaves no pass of a part."""
    parts = _parts(project)
    for part in parts:
        if document := load_state(part):
            _report.absorb(document)
        part.unlink()
    if parts and _report.commands:
        if hasattr(sys, "last_value"):  # Ctrl-C ended doit, maybe before some tasks began
            _report.fail(_UNFINISHED)
        publish(project, _report.document())
    elif withdraw_if_idle and not parts and not _started:
        withdraw_last(project.root, sys.argv[1:])


def _asks_for_a_report() -> bool:
    """Whether the command line is meant to run a task of ours. If none then starts, doit has refused it."""
    names = {word.partition(":")[0] for word in sys.argv[1:]}
    doit_commands = {command.get_name() for command in DoitMain.DOIT_CMDS} - {"run"}
    if names & {*doit_commands, "init", "schema"}:
        return False
    if names & {_RENAMED.get(command, command) for command in COMMANDS}:
        return True
    words = [word for before, word in itertools.pairwise(sys.argv) if not before.startswith("-") and word != "run"]
    unknown = [word for word in words if re.fullmatch(r"[a-z][\w*-]*(:.*)?", word) and not os.path.exists(word)]
    return "dodo" in sys.modules and any(not matching(_other_tasks(), word.partition(":")[0]) for word in unknown)


def _clean(project: ProjectConfig, kernels: list[str], dryrun: bool) -> None:
    if not dryrun and perform(project, "clean", options_of("clean", kernels, {})):
        raise InvalidCommand("wgslock could not clean")


def _task(project: ProjectConfig, command: str, kernel: str | None) -> Task:
    """Where `doit -n` does not fork, it pickles every task, so an action cannot be a closure."""
    entry, base, kernels = COMMANDS[command], _RENAMED.get(command, command), [kernel] if kernel else []
    return Task(
        f"{base}:{kernel}" if kernel else base,
        [partial(_action, project, command, kernels, os.getpid())],
        params=[_parameter(name) for name in entry.flags],
        pos_arg="targets" if entry.targets not in ("kernel", "") else None,
        clean=[partial(_clean, project, kernels)] if command in (DEFAULT, "build") else (),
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
        project = ProjectConfig(Path.cwd())
        kernels = list(project.kernels())
        project.make_state()
        for part in _parts(project):  # left by a killed doit that had the same process id
            part.unlink()
    except (Problem, OSError) as problem:
        withdraw_last(Path.cwd(), sys.argv[1:])
        raise InvalidCommand(str(problem if isinstance(problem, Problem) else machine_fault(problem))) from None
    collect_seldom()
    atexit.register(_finish, project, _asks_for_a_report())
    commands = [name for name in COMMANDS if name != "clean"]
    tasks = [_task(project, command, None) for command in commands]
    kernels = kernels if _subtasks_matter() else []
    tasks += [_task(project, c, kernel) for c in commands if COMMANDS[c].targets == "kernel" for kernel in kernels]
    _refuse_silent_arguments([task.name for task in tasks])
    yield from tasks
