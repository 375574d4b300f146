"""Cache keys: each is a hash of all that an observation depends on.

A run's key and its explanation under `--why` come from the same `Dependencies`, so they cannot disagree.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import msgpack
from msgspec.structs import replace

from wgslock.base import bounds
from wgslock.base.errors import BadInput
from wgslock.base.files import key
from wgslock.base.installation import tool_key, versions
from wgslock.base.ledger import Ledger
from wgslock.base.user_code import UserCode, collect_code
from wgslock.model.jobs import CaseSetup
from wgslock.model.plan import Case, Plan, Run
from wgslock.model.profiles import Profile
from wgslock.model.sources import Source

_BUILT_IN_REFERENCES = ("onnx", "snapshot")
_STACK_SLICES, _STACK_BYTES, _STACK_WORKGROUPS = 256, 2 << 20, 2048  # the most in one stack of slices
_encode = msgpack.Encoder().encode


class Dependencies(NamedTuple):
    """A hash of each thing that a run's observation depends on."""

    wgsl: str
    launch: str
    inputs: str
    tolerances: str  # with the oracles that they are measured from; empty where every output is exact
    executor: str  # empty until `on` names one
    tools: str

    def on(self, executor: str) -> "Dependencies":
        return self._replace(executor=executor)

    def key(self) -> str:
        return key("".join(self))


DEPENDENCY_NAMES = Dependencies(
    "its WGSL",
    "its launch",
    "its inputs",
    "its reference or tolerances",
    "the adapter or its driver",
    "wgslock or a library",
)


@dataclass
class KeyedCase:
    """A case with its code and data read, and hashed. It is the same for every executor."""

    case: Case
    setup: CaseSetup
    wanted_key: str  # of the observation of what its outputs should be
    has_oracle: bool  # whether a reference, a snapshot or expected data gives the right output
    dependencies: list[Dependencies]  # for each run

    @property
    def name(self) -> str:
        return self.case.name


class _Supplies(NamedTuple):
    code: dict[str, UserCode]
    files: dict[str, bytes]
    key: str


def profile_key(profile: Profile) -> str:
    return key(_encode(replace(profile, name="")))


class CaseKeyer:
    """Reads the code and data of one kernel's cases through a ledger, each file once."""

    def __init__(self, ledger: Ledger, plan: Plan) -> None:
        self._ledger, self._plan = ledger, plan
        self._code: dict[str, UserCode] = {}
        self._file_keys: dict[str, str] = {}
        self._profile_keys = {profile.name: profile_key(profile) for profile in plan.profiles}

    def keyed(self, case: Case, snapshot: Sequence[bytes] = ()) -> KeyedCase:
        """`snapshot` holds a .npy file for each output, if the case has one."""
        plan, reference = self._plan, self._plan.reference_of(case)
        given = self._supplies([tensor.source for tensor in (*case.inputs, *case.outputs)], plan.canonical)
        oracles = self._supplies([each.expected for each in case.expectations], reference, plan.compare)
        bounded = [each.bounded for each in case.expectations]
        inputs_key = key(_encode((case.inputs, case.outputs, case.batch, bounded)), given.key)
        onnx = (plan.reference_settings, versions("onnx", "onnxruntime")) if reference == "onnx" else None
        wanted_key = key(inputs_key, oracles.key, tool_key(), _encode((case.attrs, case.expectations, onnx)), *snapshot)
        tolerances_key = wanted_key if any(bounded) else ""
        setup = CaseSetup(
            case=replace(case, runs=[], untested=[]),  # a job names its own runs
            code=given.code | oracles.code,
            files=given.files | oracles.files,
            reference=reference,
            reference_settings=plan.reference_settings,
            canonical=plan.canonical,
            compare=plan.compare,
            snapshot=list(snapshot),
            stack_size=1 if snapshot else self._stack_size(case),
        )
        has_reference = reference not in (None, "snapshot")
        has_oracle = has_reference or bool(snapshot) or any(each.expected for each in case.expectations)
        dependencies = [
            Dependencies(self._wgsl_key(run), self._launch_key(run), inputs_key, tolerances_key, "", tool_key())
            for run in case.runs
        ]
        return KeyedCase(case, setup, wanted_key, has_oracle, dependencies)

    def _stack_size(self, case: Case) -> int:
        """It rests on all the runs in the plan's case, so that no filter changes how much of a run is simulated."""
        if case.slices <= 2:
            return 1
        size, scratch, workgroups = case.size // case.slices, 1, 1
        for run in (run for each in (case, *self._plan.cases) if each.name == case.name for run in each.runs):
            if any(step.indirect for step in run.steps) or any(tensor.texture for tensor in run.scratch):
                return 1
            scratch = max(scratch, sum(tensor.size for tensor in run.scratch))
            workgroups = max(workgroups, sum(math.prod(step.dispatch) for step in run.steps))
        return max(1, min(_STACK_SLICES, _STACK_BYTES // (size + scratch), _STACK_WORKGROUPS // workgroups))

    def _wgsl_key(self, run: Run) -> str:
        return key(b"".join([self._plan.shaders[step.shader].sha256 for step in run.steps]))

    def _launch_key(self, run: Run) -> str:
        steps = [(s.id, s.bindings, s.dispatch, s.entry, s.constants, s.indirect) for s in run.steps]
        return key(_encode((steps, run.scratch, [self._profile_keys[name] for name in run.profiles])))

    def _supplies(self, sources: Iterable[Source | None], *functions: str | None) -> _Supplies:
        """These functions, and the generators and files that these sources name."""
        nested = [inner for source in sources if source for inner in source.with_nested()]
        names = (*functions, *(source.generator for source in nested))
        code = {name: self._function(name) for name in names if name and name not in _BUILT_IN_REFERENCES}
        files = {source.file: self._ledger.read(source.file, bounds.DATA_BYTES) for source in nested if source.file}
        for path in files.keys() - self._file_keys.keys():
            self._file_keys[path] = key(files[path])
        keys = [*(each.key for each in code.values()), *(self._file_keys[path] for path in files)]
        return _Supplies(code, files, key(*keys))

    def _function(self, name: str) -> UserCode:
        if name not in self._code:
            try:
                self._code[name] = collect_code(self._ledger, name, self._plan.uses)
            except BadInput as error:
                raise BadInput(error.message, error.file or self._plan.file, error.line) from None
        return self._code[name]
