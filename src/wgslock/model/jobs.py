"""Jobs: all that a worker needs for one piece of work, here or on another machine."""

from collections.abc import Collection
from enum import Enum
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from wgslock.base.user_code import UserCode
from wgslock.model.captures import RecordedDispatch
from wgslock.model.observations import Hashes
from wgslock.model.plan import Case, Run
from wgslock.model.profiles import Profile
from wgslock.wgsl.edits import Edit


class CaseSetup(Struct, frozen=True, kw_only=True):
    """What it takes to make a case's inputs and its wanted outputs."""

    case: Case
    code: dict[str, UserCode] = {}  # the project's functions, by `path.py:function`
    files: dict[str, bytes] = {}  # .npy files, by path
    reference: str | None = None
    reference_settings: dict[str, Any] = {}
    canonical: str | None = None
    compare: str | None = None
    snapshot: list[bytes] = []  # a .npy file for each output
    stack_size: int = 1  # how many slices may be made and executed together; see `data/stacks.py`


class _Job(Struct, frozen=True, kw_only=True):
    key: str  # for what is observed of the job as a whole: its case's wanted outputs, or a failure
    shaders: dict[str, str]  # the WGSL of each built shader, by name
    profiles: dict[str, Profile]
    timeout: float  # in seconds, for each run or pipeline


class CaseJob(_Job, frozen=True, kw_only=True):
    """Some runs of one case. Each subclass asks for another observation of them."""

    setup: CaseSetup
    runs: dict[str, Run]  # by key

    @property
    def case(self) -> Case:
        return self.setup.case

    def unstacked(self) -> Self:
        return replace(self, setup=replace(self.setup, stack_size=1))

    @property
    def keys(self) -> Collection[str]:
        return self.runs.keys()

    def without(self, keys: Collection[str]) -> Self:
        return replace(self, runs={key: run for key, run in self.runs.items() if key not in keys})


class Comparison(Enum):
    """What outputs are compared with, element by element. They are hashed in any case."""

    NOTHING = "nothing"
    ORACLES = "oracles"  # the job then also observes `Wanted`, under its own key
    FIRST_RUN = "first run"


class DeviceJob(CaseJob, frozen=True, kw_only=True):
    """Observes the `Outputs` of each run."""

    comparison: Comparison = Comparison.ORACLES
    repeat: int = 1  # executions of each run, which must agree
    unguarded: frozenset[str] = frozenset()  # the keys of runs to execute with no guards
    # For some of those, shaders that are compiled with guards all the same, since another run needs that pipeline.
    borrowed_guards: dict[str, frozenset[str]] = {}
    simulated: frozenset[str] = frozenset()  # the keys of runs that the simulator executes in the device's place


class SimulationJob(CaseJob, frozen=True, kw_only=True):
    """Observes the `Simulation` of each run."""

    budgets: dict[str, float]  # of work, by key
    runtime: str | None  # the only one that the kernel runs on, if it names one


class OracleJob(CaseJob, frozen=True, kw_only=True):
    """Tries a case's data and its oracles. It has no runs, and observes `Wanted` or a `Failure` under its own key."""


class WriterJob(CaseJob, frozen=True, kw_only=True):
    """Has the simulator find the thread that last wrote one element of each run's outputs."""

    elements: dict[str, tuple[str, list[int]]]  # by key: an output with any field's path, and an index into it
    budget: float


class TraceJob(CaseJob, frozen=True, kw_only=True):
    """Has the simulator follow one thread of its one run."""

    pass_id: str | None  # None stands for the first
    workgroup: tuple[int, int, int]
    thread: tuple[int, int, int]
    slice: int


class SurveyJob(CaseJob, frozen=True, kw_only=True):
    """Observes the `Survey` of a case, under the job's own key. It has no runs."""

    measured: bool = False


class ArraysJob(CaseJob, frozen=True, kw_only=True):
    """Observes the `OutputArrays` of each run, on a device or the simulator. A sliced case gives its last slice."""

    floats_may_vary: bool = False  # whether float outputs that differ between executions are no race


class TimingJob(CaseJob, frozen=True, kw_only=True):
    """Observes the `Timings` of each run on a device."""

    samples: int


class EffectJob(CaseJob, frozen=True, kw_only=True):
    """Has the simulator observe the `Effect` of each run."""

    hashes: Hashes  # the right ones
    budget: float


class Baseline(Struct, frozen=True, kw_only=True):
    """A run as it is without a mutant."""

    case_key: str  # tells its case's data from any other
    setup: CaseSetup
    run: Run
    hashes: Hashes
    findings: frozenset[tuple[str, ...]]  # those that `known` waives, each as its kind and variables
    work: float
    sample_budget: float | None  # None for a run that is simulated whole


class Trial(Struct, frozen=True):
    """A mutant, and the runs to try it on in turn."""

    edits: dict[str, list[Edit]]  # by shader
    runs: list[str]  # keys of `baselines`
    # How many of them get every check, of those in which it changes a value. On the others, only outputs and writes
    # are judged.
    checks: int
    keeps_tree: bool  # whether its edits can be swapped into the compiled shaders; see `Mutation.keeps_tree`


class MutantJob(_Job, frozen=True, kw_only=True):
    """Has the simulator observe how each mutant is `Tried`."""

    trials: dict[str, Trial]  # by key
    baselines: dict[str, Baseline]
    runtime: str | None
    exhaustive: bool  # whether even a large run is checked as fully as the gate checks it
    has_own_timeout: bool  # whether the user set `timeout`; if not, a mutant gets a multiple of its baseline's work

    @property
    def keys(self) -> Collection[str]:
        return self.trials.keys()

    def without(self, keys: Collection[str]) -> Self:
        return replace(self, trials={key: each for key, each in self.trials.items() if key not in keys})


class Pipeline(Struct, frozen=True):
    """A shader with its entry point and constants, under one profile."""

    shader: str
    profile: str
    entry: str | None = None  # None stands for every entry point of a locked file
    constants: tuple[tuple[str, float], ...] = ()
    pass_id: str = ""  # of a pass that uses it, for messages


class ValidationJob(_Job, frozen=True, kw_only=True):
    """Has Dawn compile pipelines. It needs no adapter."""

    simulated: frozenset[str] = frozenset()  # the keys of pipelines that a simulation holds to their profiles
    pipelines: dict[str, Pipeline]  # by key
    experimental: bool  # whether their profiles list a feature that Dawn counts as experimental

    @property
    def keys(self) -> Collection[str]:
        return self.pipelines.keys()

    def without(self, keys: Collection[str]) -> Self:
        return replace(self, pipelines={key: each for key, each in self.pipelines.items() if key not in keys})


class ReplayJob(_Job, frozen=True, kw_only=True):
    """Observes the `Simulation` of recorded dispatches. Each holds its own shader and profile."""

    dispatches: dict[str, RecordedDispatch]  # by key
    budgets: dict[str, float]

    @property
    def keys(self) -> Collection[str]:
        return self.dispatches.keys()

    def without(self, keys: Collection[str]) -> Self:
        return replace(self, dispatches={key: each for key, each in self.dispatches.items() if key not in keys})


Job = CaseJob | MutantJob | ValidationJob | ReplayJob
