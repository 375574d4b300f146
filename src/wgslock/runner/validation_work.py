"""One kernel's pipelines for Dawn: which are validated already, and the tasks that validate the rest."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from wgslock.base.files import key as make_key
from wgslock.base.installation import tool_key
from wgslock.base.options import Options
from wgslock.base.project import ProjectConfig
from wgslock.build.folder import state_folder
from wgslock.build.saved_plan import shader_text
from wgslock.gpu.adapters import VALIDATOR
from wgslock.model.jobs import Pipeline, ValidationJob
from wgslock.model.observations import Failure, Observation
from wgslock.model.plan import Case, Plan, Run, Step
from wgslock.runner.keys import profile_key
from wgslock.runner.local_cache import LocalCache
from wgslock.runner.tasks import Task

_PIPELINES_PER_JOB = 64
_SECONDS_PER_PIPELINE = 0.005
_SECONDS_PER_WORKER = 1.0  # each worker must load Dawn, so one more is used only for this much validation
_JOB_KEY = "job"


class PipelineUse(NamedTuple):
    """A pipeline, and the first run that uses it. A locked file's has no case and no run."""

    pipeline: Pipeline
    case: str | None = None
    run: Run | None = None


def _pipeline(step: Step, profile: str) -> Pipeline:
    return Pipeline(step.shader, profile, step.entry, step.constants, step.id)


def pipelines_of_run(run: Run) -> Iterator[Pipeline]:
    return (_pipeline(step, profile) for step in run.steps for profile in run.profiles)


class PipelineKeys:
    """Keys for one plan's pipelines. Many runs share each, so each is hashed once.

    `simulated` holds those that a run dispatches. The others are held to their profiles as they are validated.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._profiles = {
            p.name: make_key(p.name, profile_key(p), VALIDATOR.identity, tool_key()) for p in plan.profiles
        }
        self._known: dict[Pipeline, str] = {}
        steps = ((step, run) for case in plan.cases for run in case.runs for step in run.steps if not step.skipped)
        self.simulated = {_pipeline(step, profile) for step, run in steps for profile in run.profiles}

    def __call__(self, pipeline: Pipeline) -> str:
        if pipeline not in self._known:
            wgsl = self._plan.shaders[pipeline.shader].sha256
            stage = repr((pipeline.entry, pipeline.constants, pipeline in self.simulated))
            self._known[pipeline] = make_key(wgsl, stage, self._profiles[pipeline.profile])
        return self._known[pipeline]


def pipeline_uses(plan: Plan, cases: Sequence[Case] | None = None) -> dict[str, PipelineUse]:
    """By key: the distinct pipelines of these cases' runs; by default, of all that the kernel builds."""
    runs = [(case.name, run) for case in (plan.cases if cases is None else cases) for run in case.runs]
    locked: list[Pipeline] = []
    if cases is None and not plan.captured:  # a capture's shaders are validated for their recorded device
        runs += [(case.name, run) for case in plan.cases for run in case.untested]
        locked = [Pipeline(shader, profile.name) for shader in plan.locked.values() for profile in plan.profiles]
    key_of, uses = PipelineKeys(plan), dict[str, PipelineUse]()
    for name, run in runs:
        for pipeline in pipelines_of_run(run):
            if (key := key_of(pipeline)) not in uses:
                uses[key] = PipelineUse(pipeline, name, run)
    for pipeline in locked:
        uses.setdefault(key_of(pipeline), PipelineUse(pipeline))
    return uses


class ValidationWork:
    """`trusted` holds the keys of pipelines that need not be validated if they are not cached."""

    def __init__(
        self,
        project: ProjectConfig,
        plan: Plan,
        uses: dict[str, PipelineUse],
        options: Options,
        *,
        with_shared: bool = True,
        trusted: Collection[str] = (),
    ) -> None:
        self.project, self.plan, self.uses = project, plan, uses
        self._timeout = options.timeout or project.timeout
        self.cache = LocalCache(project.state / state_folder(plan.kernel) / "dawn")
        self.trusted: set[str] = set()
        self.job_failure: Failure | None = None  # why a worker validated none, or not all, of a job
        if not options.no_cache:
            self.cache.load(uses, max(len(uses), len(plan.shaders)), with_shared=with_shared)
            self.trusted = {key for key in uses if key in trusted and key not in self.cache.known}

    @cached_property
    def key_of(self) -> PipelineKeys:
        return PipelineKeys(self.plan)

    def missing(self) -> list[str]:
        return [key for key in self.uses if key not in self.cache.known and key not in self.trusted]

    def tasks(self) -> Iterator[Task]:
        profiles, missing = self.plan.profiles_by_name(), self.missing()
        for experimental in (False, True):
            keys = [key for key in missing if profiles[self.uses[key].pipeline.profile].is_experimental == experimental]
            for start in range(0, len(keys), _PIPELINES_PER_JOB):
                group = keys[start : start + _PIPELINES_PER_JOB]
                yield Task(partial(self._job, group, experimental), self._receive, _SECONDS_PER_PIPELINE * len(group))

    def _job(self, keys: list[str], experimental: bool) -> ValidationJob:
        pipelines = {key: self.uses[key].pipeline for key in keys}
        shaders = {pipeline.shader for pipeline in pipelines.values()}
        return ValidationJob(
            key=_JOB_KEY,
            pipelines=pipelines,
            experimental=experimental,
            simulated=frozenset(key for key in keys if pipelines[key] in self.key_of.simulated),
            shaders={name: shader_text(self.project, self.plan, name) for name in shaders},
            profiles=self.plan.profiles_by_name(),
            timeout=self._timeout,
        )

    def _receive(self, key: str, observation: Observation) -> None:
        if key != _JOB_KEY:
            self.cache.add(key, observation)
        elif isinstance(observation, Failure):
            self.job_failure = observation


def validation_tasks(works: Sequence[ValidationWork], workers: int) -> list[Task]:
    """These go before all other tasks, and are assigned to at most half of the workers."""
    tasks = [task for work in works for task in work.tasks()]
    count = min(math.ceil(workers / 2), 1 + int(sum(task.cost for task in tasks) / _SECONDS_PER_WORKER))
    return [task._replace(worker=at % count, is_urgent=True) for at, task in enumerate(tasks)]
