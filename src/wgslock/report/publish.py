"""Writes report.json and the reports that are drawn from it."""

import json
import os
import sys
from pathlib import Path

from wgslock.base.files import write_atomically
from wgslock.base.project import Project
from wgslock.report import github, junit
from wgslock.report.terminal import Document, emit, write

FILES = ("report.json", "report.html", "junit.xml", "summary.md")


def withdraw(project: Project) -> None:
    """Remove the last command's reports, so that a killed command cannot leave a stale pass."""
    for name in FILES:
        (project.reports / name).unlink(missing_ok=True)


def publish(project: Project, document: Document) -> None:
    data = json.dumps(document)
    page = (Path(__file__).parent / "page.html").read_text(encoding="utf-8")
    # The page builds itself from this data, as text nodes. `<` is escaped so that it cannot end the script.
    texts = (
        data + "\n",
        page.replace("{{report}}", data.replace("<", "\\u003c")),
        junit.render(document),
        github.summary(document),
    )
    for name, text in zip(FILES, texts, strict=True):
        write_atomically(project.reports / name, text.encode())


def tell_github(project: Project, document: Document) -> None:
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    for line in github.annotations(document, str(project.root)):
        write(line, sys.stdout)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as file:
                file.write(github.summary(document))
        except OSError as error:
            emit(f"warning: no job summary is written: {error.strerror}. Check GITHUB_STEP_SUMMARY.", error=True)
