"""What an audit comes to: its section of report.json, and whether the cases are strong enough."""

from collections import Counter
from typing import Any

from wgslock.base.errors import plural
from wgslock.cases.audit import Audit, Fate
from wgslock.model.findings import Finding, Kind, Outcome


def audit_section(audit: Audit) -> dict[str, Any]:
    tally = Counter(audit.fates.values())
    survivors = []
    for mutant, fate in audit.fates.items():
        if fate is Fate.SURVIVED:
            change = mutant.change
            if mutant.occurrence:
                change += f" (number {mutant.occurrence + 1} on the line)"
            text = audit.mutants.lines[mutant]
            runs = {"runs": audit.reaching(mutant), "tried": audit.tried(mutant)}
            survivors.append({"file": mutant.file, "line": mutant.line, "change": change, "text": text} | runs)
    killed = tally[Fate.CAUGHT] + tally[Fate.TIMED_OUT]
    return {"mutants": killed + len(survivors), "killed": killed, "survivors": survivors}


def audit_outcome(kernel: str, audit: Audit, min_killed: float | None) -> Outcome:
    tally = Counter(audit.fates.values())
    valid, killed = tally.total() - tally[Fate.INVALID], tally[Fate.CAUGHT] + tally[Fate.TIMED_OUT]
    if not valid:
        return Outcome(notes=["not audited: its shaders give no mutant"])
    percent = 100 * killed / valid
    summary = f"the cases kill {killed:,} of {plural(valid, 'mutant')} ({percent:.1f}%)"
    notes = [f"{summary}; {tally[Fate.TIMED_OUT]} by timeout, and {tally[Fate.INVALID]} more do not compile"]
    if percent >= (min_killed or 0):
        return Outcome(notes=notes)
    message = f"{summary}, under the {min_killed:g}% asked. Add cases for the survivors."
    return Outcome(notes=notes, findings=[Finding(kind=Kind.WEAK_CASES, kernel=kernel, message=message)])
