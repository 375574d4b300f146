"""JUnit XML: a suite for each kernel, and a test for each case."""

from typing import Any

from wgslock.report.terminal import Document, detail, notes_of, printable, title

_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;"})
_DETAILED = 20  # findings of one case


def _xml(text: str) -> str:
    return printable(text).translate(_ENTITIES)


def _failure(findings: list[dict[str, Any]]) -> str:
    body = "\n\n".join("\n".join([title(finding), *detail(finding, adapter=True)]) for finding in findings[:_DETAILED])
    summary = _xml(findings[0]["message"].partition("\n")[0])
    return f'<failure type="{_xml(findings[0]["kind"])}" message="{summary}">{_xml(body)}</failure>'


def render(document: Document) -> str:
    whole = f"({document['command']})"  # the test that stands for whatever is about no one case
    suites: dict[str, dict[str, list[dict[str, Any]]]] = {
        name: {whole: []} | {case: [] for case in entry.get("grid", ())} for name, entry in document["kernels"].items()
    }
    for finding in document["findings"]:
        suites.setdefault(finding["kernel"] or "wgslock", {}).setdefault(finding["case"] or whole, []).append(finding)
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<testsuites name="wgslock">']
    for name, tests in suites.items():
        entry, suite = document["kernels"].get(name, {"notes": []}), _xml(name)
        skipped = entry.get("untested", {})
        sizes = (
            f'tests="{len(tests) + len(skipped)}" failures="{sum(map(bool, tests.values()))}" skipped="{len(skipped)}"'
        )
        lines.append(f'<testsuite name="{suite}" {sizes} errors="0">')
        lines += [
            f'<testcase classname="{suite}" name="{_xml(t)}">{_failure(f) if f else ""}</testcase>'
            for t, f in tests.items()
        ]
        for variant, reason in skipped.items():
            skip = f'<skipped message="{_xml(reason)}"/>'
            lines.append(f'<testcase classname="{suite}" name="variant {_xml(variant)}">{skip}</testcase>')
        notes = notes_of(entry) + ["This is a partial run, not the whole gate."] * document["partial"]
        lines += [f"<system-out>{_xml(chr(10).join(notes))}</system-out>", "</testsuite>"]
    return "\n".join([*lines, "</testsuites>", ""])
