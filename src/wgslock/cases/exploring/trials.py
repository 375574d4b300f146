"""Puts one new case through the gate, unless it lies outside the kernel's domain."""

from typing import NamedTuple, Protocol

from wgslock.cases.exploring import rounding
from wgslock.cases.exploring.planning import CasePlanner, Planned
from wgslock.golden.kernel_check import KernelCheck
from wgslock.golden.validation import validation_outcome
from wgslock.model.findings import Finding, Kind
from wgslock.model.observations import Extent, Simulation, Survey
from wgslock.model.plan import Tuning
from wgslock.runner.validation_work import ValidationWork

# These say that the case could not be judged here, and nothing of the kernel.
_UNJUDGED = (Kind.INPUT, Kind.MACHINE, Kind.LEFT_OUT, Kind.CRASH)
_QUICK_BYTES = 64 << 10  # a larger case may time out by its size alone


class Checked(NamedTuple):
    check: KernelCheck
    validation: ValidationWork


class Executor(Protocol):
    """The workers, as exploring needs them."""

    def survey(self, planned: Planned, *, measured: bool = False) -> Survey | None:
        """None if the case's data cannot be made, or its reference refuses it or gives what is not finite."""

    def check(self, planned: Planned) -> Checked:
        """Has the case simulated, executed and validated."""


class Trial(NamedTuple):
    """A case that the gate has judged."""

    planned: Planned
    checked: Checked
    allowed: rounding.Allowances | None

    @property
    def simulations(self) -> list[Simulation | None]:
        check = self.checked.check
        return [check.simulations.simulation(check.cases[0].keyed, at) for at in range(len(self.planned.case.runs))]

    def is_timeout(self, finding: Finding) -> bool:
        """On the device, or on the simulator where that stands in and has no budget."""
        endless = any(each and each.extent is Extent.SAMPLED and each.budget is None for each in self.simulations)
        return finding["kind"] == Kind.TIMEOUT or (finding["kind"] == Kind.LEFT_OUT and endless)

    def is_unjudged(self, finding: Finding) -> bool:
        return self.planned.case.size > _QUICK_BYTES if self.is_timeout(finding) else finding["kind"] in _UNJUDGED

    def is_fault(self, finding: Finding) -> bool:
        return not self.is_unjudged(finding) and not rounding.is_rounding(finding, self.allowed)


class Result(NamedTuple):
    trial: Trial
    faults: list[Finding]
    unjudged: str = ""  # why it neither passes nor fails, if so


class Trials:
    def __init__(self, planner: CasePlanner, executor: Executor) -> None:
        self.planner, self.executor = planner, executor
        self.has_reference = planner.kernel.spec.reference not in (None, "snapshot")

    def judge(self, planned: Planned, tuning: Tuning | None, start: Survey) -> Result | None:
        """None for a case outside the domain. `start` is the survey of the case that it was made from."""
        if self.planner.breaks_a_limit(planned):  # which the gate finds before it makes any data
            return self._result(planned, None)
        if not (survey := self.executor.survey(planned)):
            return None
        allowed = None
        if self.has_reference:
            allowed = rounding.allowances(planned.case, survey, start)
            raw = rounding.with_tolerances(planned.raw, planned.case, survey, allowed)
            if raw != planned.raw:
                planned = self.planner.plan(raw, tuning) or planned
        return self._result(planned, allowed)

    def _result(self, planned: Planned, allowed: rounding.Allowances | None) -> Result:
        trial = Trial(planned, self.executor.check(planned), allowed)
        check = trial.checked.check
        findings = [finding for _, finding in check.judgement(check.cases[0]).findings_of_a_trial]
        findings += validation_outcome(trial.checked.validation)["findings"]
        unjudged = next((each["message"].split(". ")[0] for each in findings if trial.is_unjudged(each)), "")
        return Result(trial, list(filter(trial.is_fault, findings)), unjudged)
