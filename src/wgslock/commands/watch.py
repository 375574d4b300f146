"""`watch`: verify again on every save. The workers stay, so their devices and shaders are warm."""

from pathlib import Path

from watchfiles import DefaultFilter
from watchfiles import watch as changes_in

from wgslock.base.errors import Problem
from wgslock.base.project import Project
from wgslock.commands.session import Session
from wgslock.commands.verify import verify_golden
from wgslock.report import terminal


def watch(session: Session) -> None:
    project = session.project
    project.select(session.options.targets)
    outputs = [project.state, *map(project.built, project.kernels()), project.reports]
    folders = [home for home in project.homes if home.is_dir() and project.root not in home.parents]
    saves = changes_in(
        *folders, watch_filter=DefaultFilter(ignore_paths=outputs), rust_timeout=200, yield_on_timeout=True
    )
    try:
        # The first batch is asked for before the first pass, so that no save can fall between them.
        for at, changed in enumerate(saves):
            if changed or not at:
                _verify(session, project.root)
    except KeyboardInterrupt:
        return


def _verify(outer: Session, root: Path) -> None:
    try:
        session = Session(Project(root), outer.options)
    except Problem as problem:
        outer.show(str(problem))
        return
    session.pool = outer.pool
    document = session.run("verify-golden", verify_golden)
    if document["exit"] == 130:
        raise KeyboardInterrupt
    outer.show(terminal.render(document, f"{session.project.build}/_reports") + "\nWatching; Ctrl-C stops.\n")
