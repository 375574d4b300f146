"""What a worker reports. An observation says what happened, and never whether that is right."""

from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from wgslock.model.findings import Kind
from wgslock.model.reach import Reach

Hashes = list[str | None]  # the sha256 of each output; None for one that a tolerance judges
Difference = dict[str, Any]  # how one output differs from another, as in report.json

RACE = (
    "the run disagrees with itself from one execution to the next. Look for a missing barrier, or two "
    "threads that write one element; if any order is right, set `canonical` or a tolerance."
)


class _Tagged(Struct, tag=True, frozen=True, omit_defaults=True, gc=False):
    pass


class Outputs(_Tagged, frozen=True):
    """What a run computed."""

    hashes: Hashes
    differences: list[Difference] = []
    compared_with: str = ""  # the key of the observation that `differences` were taken against
    notes: list[str] = []
    guarded: bool = False  # whether a device executed it with guards

    @property
    def beyond_tolerance(self) -> bool:
        return any(difference.get("bounded") for difference in self.differences)


class Wanted(_Tagged, frozen=True):
    """What a case's outputs should be, by each oracle: its reference, expected data or snapshot."""

    by_oracle: dict[str, Hashes]


class Location(Struct, frozen=True, omit_defaults=True, gc=False):
    """A line of a built shader, and what a thread did there."""

    shader: str
    line: int
    label: str
    pass_id: str
    thread: tuple[int, int, int] | None = None  # its local_invocation_id
    workgroup: tuple[int, int, int] | None = None


class Tolerance(NamedTuple):
    absolute: float
    relative: float


class Failure(_Tagged, frozen=True):
    """Why a run, a pipeline or a case's data gave no result."""

    kind: Kind
    message: str
    file: str | None = None  # a source file, or the name of a built shader
    line: int | None = None
    differences: list[Difference] = []
    variables: list[str] = []  # the WGSL variable at fault, and the port that is bound to it
    locations: list[Location] = []  # the first is the one to blame
    details: dict[str, Any] = {}  # further keys of its finding

    def at_subgroup_size(self, size: int, profile: str) -> "Failure":
        message = f"with subgroups of {size} lanes, which the profile `{profile}` allows, {self.message}"
        return replace(self, message=message, details=self.details | {"subgroup_size": size, "profile": profile})

    def under_model(self, name: str, tolerances: dict[str, Tolerance] | None) -> "Failure":
        """`tolerances` would hold under every model, by output."""
        spelled = {name: {"tolerance": a, "relTolerance": r} for name, (a, r) in (tolerances or {}).items()}
        return replace(self, details=self.details | {"model": name} | ({"tolerances": spelled} if spelled else {}))

    @property
    def transient(self) -> bool:
        """Whether it may not happen again with the same key, so that it must not be cached."""
        return self.kind in (Kind.INPUT, Kind.MACHINE, Kind.TIMEOUT, Kind.CRASH)


class OutputArrays(_Tagged, frozen=True):
    """What a run computed, as a .npy file for each output."""

    files: list[bytes]


class Timings(_Tagged, frozen=True):
    microseconds: list[float]


class Validated(_Tagged, frozen=True):
    """Dawn accepted a pipeline. `notes` name any part that it could not check."""

    notes: list[str] = []


class Extent(StrEnum):
    """How much of a run was simulated. The values name the counts in report.json."""

    WHOLE = "simulated"
    SAMPLED = "sampled"
    NONE = "unsimulated"


class Simulation(_Tagged, frozen=True):
    """What the simulator saw of a run. It is the same for every adapter."""

    extent: Extent
    budget: float | None  # the work that it was allowed; None for no limit
    cause: str = ""  # why it stopped, if it did
    failures: list[Failure] = []
    outputs: Outputs | None = None  # of a run that was simulated whole
    needs: list[str] = []  # what an adapter must have to execute the run
    crashed: bool = False  # whether a fault of the simulator stopped it, and not one of its stated limits
    reach: list[Reach] = []  # for each of the run's steps; empty where none was executed
    work: float = 0  # of one execution, as the budget counts it

    @property
    def transient(self) -> bool:
        """With no budget, only `--timeout` cuts a simulation short, and that is no part of its key."""
        return self.budget is None and self.extent is not Extent.WHOLE


class Followed(_Tagged, frozen=True):
    """The lines that an element or a thread was followed through, and how many more were left out."""

    locations: list[Location]
    omitted: int = 0


class Tried(_Tagged, frozen=True):
    """A mutant on some runs, which are named by their keys, up to the first that gave a finding."""

    passed: list[str] = []
    failed: str = ""
    finding: Kind | None = None
    changed: list[str] = []  # those of `passed` in which it may have changed a value
    checked: list[str] = []  # those of `changed` that got every check


class Effect(_Tagged, frozen=True):
    """Whether a run does anything that its case would miss."""

    writes: bool  # whether it stores to an output
    blank_passes: bool  # whether outputs that stay as they start, or else zero, would pass


class Survey(_Tagged, frozen=True):
    """What a case's reference says of it. Each list has an item for each output, and is empty with no reference."""

    peaks: list[float] = []  # the largest magnitude
    sensitivities: list[float] = []  # the largest change when each float input moves to a neighbouring float
    digest: str = ""  # which tells small answers apart
    cost: int = 0  # bytes at the reference's peak, and 1,000 for each line of Python; 0 unless it was measured


Observation = (
    Survey | Tried | Effect | Outputs | Wanted | Failure | OutputArrays | Timings | Validated | Simulation | Followed
)
# What an executor yields: a key with its observation; or with None, when work on that key begins.
Event = tuple[str, Observation | None]


class Fault(Exception):
    """Raised inside an executor to end a run with a `Failure`."""

    def __init__(self, kind: Kind, message: str, **details: Any) -> None:
        self.failure = Failure(kind, message, **details)
