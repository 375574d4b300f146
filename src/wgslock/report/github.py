"""GitHub Actions: annotations on the lines at fault, and the job summary."""

import os
import re

from wgslock.base.errors import plural
from wgslock.report.terminal import Document, counts_text, detail, notes_of, printable, title

_MOST = 10  # GitHub shows no more annotations for a step


def _data(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def annotations(document: Document, root: str) -> list[str]:
    """`root` is the project's folder; an annotation's path starts at the repository's."""
    workspace = os.environ.get("GITHUB_WORKSPACE") or root
    firsts = {
        (f["kind"], f["kernel"], f["variant"], f.get("file"), f.get("line")): f for f in reversed(document["findings"])
    }
    lines = []
    for finding in list(firsts.values())[::-1][:_MOST]:
        file = finding.get("file") and os.path.relpath(os.path.join(root, finding["file"]), workspace)
        fields = {
            "file": file,
            "line": finding.get("line"),
            "title": f"{finding['kind']}: {title(finding)}".rstrip(": "),
        }
        properties = ",".join(f"{name}={_property(str(value))}" for name, value in fields.items() if value)
        lines.append(f"::error {properties}::{_data(chr(10).join(detail(finding)))}")
    return lines


def _text(text: str) -> str:
    """Markdown that shows `text` as it is."""
    return re.sub(r"[^\w ,;]|_", lambda found: f"&#{ord(found[0])};", " ".join(printable(text).split()))


def summary(document: Document) -> str:
    failing = {finding["kernel"] for finding in document["findings"]}
    verdict = "passed" if document["ok"] else f"failed, with {plural(len(document['findings']), 'finding')}"
    lines = [f"## wgslock {document['command']} {verdict}", ""]
    lines += ["This is a partial run, not the whole gate.", ""] * document["partial"]
    lines += [f"Adapter: {_text(document['adapter'])}", ""] if document["adapter"] else []
    lines += ["| kernel | result | counts | notes |", "|---|---|---|---|"]
    for name, entry in document["kernels"].items():
        notes = "<br>".join(map(_text, [*entry.get("pattern", ()), *notes_of(entry)]))
        lines.append(
            f"| {_text(name)} | {'**fail**' if name in failing else 'ok'} | {counts_text(entry['counts'])} | {notes} |"
        )
    for finding in document["findings"][: 2 * _MOST]:
        lines += ["", f"### {_text(finding['kind'])}: {_text(title(finding))}", ""]
        lines += [f"    {printable(line)}" for line in detail(finding, adapter=True)]
    return "\n".join([*lines, ""])
