"""The policy for Dawn's validation: which of its refusals are findings."""

from collections.abc import Collection, Iterable, Mapping

from wgslock.build.origins import point_at_sources
from wgslock.golden.differences import finding_of_failure
from wgslock.model.findings import Finding, Kind, Outcome, run_text
from wgslock.model.observations import Failure, Observation, Validated
from wgslock.model.plan import Run
from wgslock.runner.validation_work import PipelineUse, ValidationWork, pipelines_of_run

_REFUSALS = (Kind.WGSL, Kind.LIMIT)
_UNKNOWN_EXTENSION = "is not allowed in the current"  # Dawn's words


def validation_outcome(
    work: ValidationWork,
    reported: Iterable[Finding] = (),
    *,
    waived: Iterable[Finding] = (),
    count_cached: bool = False,
) -> Outcome:
    """`reported` holds the kernel's findings from executing it. A run that was refused there is not blamed again.

    Nor is one blamed for a limit, if `waived` holds that finding.
    """
    plan = work.plan
    refused, over_a_limit = _runs_with(reported, _REFUSALS), _runs_with(waived, [Kind.LIMIT])
    findings, notes = [], []
    blamed: set[tuple[str, str]] = set()  # by shader and message, which several pipelines can share
    validated = cached = 0
    for key, use in work.uses.items():
        observation = work.cache.known.get(key)
        if isinstance(observation, Validated):
            notes += observation.notes
            if not observation.notes:
                validated += key in work.cache.new
                cached += key not in work.cache.new
        elif isinstance(observation, Failure):
            if use.run and _is_excused(work, use, observation):
                notes.append(f"the untested variant {use.run.variant} needs an extension that this Dawn lacks")
                continue
            is_new = (use.pipeline.shader, observation.message) not in blamed
            blamed.add((use.pipeline.shader, observation.message))
            run = use.run and (use.case, run_text(use.run.variant, use.run.tunables))
            if is_new and run not in refused and not (run in over_a_limit and observation.kind == Kind.LIMIT):
                findings.append(_finding(plan.kernel, use, observation))
    if work.missing():
        failure = work.job_failure or Failure(Kind.LEFT_OUT, "a shader was not validated. Run the command again.")
        findings.append(finding_of_failure(failure) | {"kernel": plan.kernel})
    point_at_sources(work.project, plan, findings)
    counts = {"validated": validated, "cached": cached} if count_cached else {"validated": validated}
    return Outcome(counts=counts, findings=findings, notes=list(dict.fromkeys(notes)))


def _runs_with(findings: Iterable[Finding], kinds: Collection[Kind]) -> set[tuple[str | None, str]]:
    return {
        (finding.get("case"), run_text(finding.get("variant"), finding.get("tunables")))
        for finding in findings
        if finding["kind"] in kinds
    }


def _is_excused(work: ValidationWork, use: PipelineUse, failure: Failure) -> bool:
    """An untested variant may be written for an extension that this Dawn does not have."""
    return use.run is not None and use.run.variant in work.plan.untested and _UNKNOWN_EXTENSION in failure.message


def has_passed(work: ValidationWork) -> bool:
    """Whether Dawn has seen every pipeline, and refused none without excuse. A trusted one has not been seen."""
    for key, use in work.uses.items():
        observation = work.cache.known.get(key)
        if observation is None or (isinstance(observation, Failure) and not _is_excused(work, use, observation)):
            return False
    return True


def _finding(kernel: str, use: PipelineUse, failure: Failure) -> Finding:
    finding = finding_of_failure(failure) | {"kernel": kernel, "case": use.case, "file": use.pipeline.shader}
    if use.run:
        finding |= {"variant": use.run.variant, "tunables": use.run.tunables}
    return finding


def is_accepted(work: ValidationWork, run: Run) -> bool:
    """Whether Dawn accepted every pipeline of a run."""
    keys = map(work.key_of, pipelines_of_run(run))
    return all(isinstance(work.cache.known.get(key), Validated) for key in keys)


def accepted_only(observations: Mapping[str, Observation]) -> dict[str, Observation]:
    """What may go to a shared cache, or come from one. A refusal is always this machine's own."""
    return {key: each for key, each in observations.items() if isinstance(each, Validated)}
