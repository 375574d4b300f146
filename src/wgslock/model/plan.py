"""The plan, as plain data: all that a worker on another machine needs to know."""

import math
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from wgslock.base.dtypes import DTYPES
from wgslock.model.findings import Scalar
from wgslock.model.profiles import Profile
from wgslock.model.sources import Source
from wgslock.wgsl.layout import Layout

Tuning = dict[str, Scalar]
Shape = tuple[int, ...]
AddressMode = Literal["clamp-to-edge", "repeat", "mirror-repeat"]
Filter = Literal["nearest", "linear"]
Comparison = Literal["never", "less", "equal", "less-equal", "greater", "not-equal", "greater-equal", "always"]
TextureDimension = Literal["1d", "2d", "3d"]


class Data(Struct, frozen=True, omit_defaults=True, gc=False):
    """The base of every part of a plan."""


class Tensor(Data, frozen=True):
    """A port of one case, or an intermediate of one run. In a sliced case, one slice of it."""

    name: str
    dtype: str  # as Python sees it: a dtype, or the name of a shader's type
    shape: Shape
    stored: str  # the dtype of an element in the buffer
    layout: Layout | None = None  # of a shader's type
    texture: str | None = None
    guard: bool = True
    saturating: bool = False
    source: Source | None = None  # an input's data, or what an output starts as; None leaves it unwritten
    # A port may be a view of its buffer. The buffer holds `length` of the source's `total` elements,
    # from the position that `starts` gives for each slice.
    strides: Shape | None = None
    offset: int = 0
    length: int | None = None
    total: int | None = None
    starts: Shape = (0,)
    dimension: TextureDimension = "2d"  # of a texture

    @property
    def extent(self) -> tuple[int, int, int]:
        """A texture's width, height, and depth or number of layers."""
        layers, height, width = (1, 1, *self.shape[:-1])[-3:]
        return width, height, layers

    @property
    def count(self) -> int:
        """Elements in the buffer."""
        return math.prod(self.shape) if self.length is None else self.length

    @property
    def size(self) -> int:
        """Bytes in the buffer, before any rounding."""
        if not self.layout:
            return self.count * DTYPES[self.stored].width
        return self.count * -(-self.layout.size // self.layout.align) * self.layout.align

    @property
    def bound_size(self) -> int:
        """Bytes in the buffer as WebGPU needs it: whole words, and at least one."""
        return max(4, self.size + 3 & ~3)

    def stacked(self, count: int) -> "Tensor":
        """The buffers of so many slices, end to end, with no padding between them."""
        return replace(self, shape=(count, *self.shape), strides=None, offset=0, length=count * self.count)


class Expectation(Data, frozen=True):
    """What a case asks of one output."""

    expected: Source | None = None
    tolerance: float = 0.0
    rel_tolerance: float = 0.0
    custom: bool = False  # whether the kernel's `compare` judges it
    scaled: bool = False  # whether `rel_tolerance` also applies to the output's median magnitude, for elements near 0
    or_rounded: bool = False  # whether the tolerance may also be measured from the wanted value in the output's dtype

    @property
    def bounded(self) -> bool:
        """Whether a tolerance or `compare` judges the output, so that it has no hash."""
        return self.custom or self.tolerance > 0 or self.rel_tolerance > 0


class Sampler(Data, frozen=True, rename="camel"):
    mag_filter: Filter = "nearest"
    min_filter: Filter = "nearest"
    address_mode_u: AddressMode = "clamp-to-edge"
    address_mode_v: AddressMode = "clamp-to-edge"
    address_mode_w: AddressMode = "clamp-to-edge"
    mipmap_filter: Filter = "nearest"
    lod_min_clamp: float = 0.0
    lod_max_clamp: float = 32.0
    compare: Comparison | None = None

    @property
    def binding_type(self) -> str:
        """WebGPU's GPUSamplerBindingType."""
        if self.compare:
            return "comparison"
        return "filtering" if "linear" in (self.mag_filter, self.min_filter, self.mipmap_filter) else "non-filtering"


class Binding(Data, frozen=True):
    """One binding of one dispatch. A `var<immediate>` is in no bind group, and has -1 as its group and binding."""

    name: str
    group: int
    binding: int
    kind: str  # storage, read-only-storage, uniform, texture, storage-texture, sampler or immediate
    resource: str = ""
    data: bytes = b""  # where a value is bound in place of a resource
    values: str = ""  # what that data holds, as JSON
    sampler: Sampler | None = None
    offset: int = 0  # where the bound range starts in the resource's buffer, in bytes
    size: int | None = None  # the range's length in bytes; None reaches to the end of the buffer
    level: int = 0  # a texture with mip levels has one Binding for each, in order, and each level is a tensor

    @property
    def is_range(self) -> bool:
        """Whether it binds a part of its buffer, and not the whole."""
        return self.offset > 0 or self.size is not None

    def byte_size(self, tensor: Tensor | None) -> int:
        """How many bytes the shader sees. `tensor` is the one that `resource` names."""
        if tensor is None:
            return len(self.data)
        return tensor.bound_size - self.offset if self.size is None else self.size


class Step(Data, frozen=True):
    """One dispatch. A zero in `dispatch` skips it."""

    id: str
    shader: str  # a key of `Plan.shaders`
    bindings: tuple[Binding, ...]
    dispatch: tuple[int, int, int]
    entry: str = "main"
    constants: tuple[tuple[str, float], ...] = ()
    indirect: tuple[str, int] | None = None  # the resource and offset that hold the dispatch

    @property
    def skipped(self) -> bool:
        return 0 in self.dispatch

    @property
    def grouped(self) -> list[Binding]:
        """The entries of its bind groups. Level 0 stands for a texture with mip levels."""
        return [binding for binding in self.bindings if binding.kind != "immediate" and not binding.level]

    def levels(self, texture: Binding) -> list[Binding]:
        """Each mip level of a texture, from 0."""
        return [each for each in self.bindings if (each.group, each.binding) == (texture.group, texture.binding)]

    @property
    def immediate_data(self) -> bytes:
        return b"".join(binding.data for binding in self.bindings if binding.kind == "immediate")


class Run(Data, frozen=True):
    """A case on one variant at one tuning. `tunables` holds those that the variant depends on."""

    variant: str
    tunables: Tuning
    steps: tuple[Step, ...]
    profiles: list[str]
    scratch: tuple[Tensor, ...] = ()
    selected: bool = False  # by the manifest, at the default tuning, on the first profile
    default: bool = False  # whether it is at the default tuning
    also: list[tuple[str, Tuning]] = []  # other variants and tunings with the same WGSL and launch

    def names(self) -> list[tuple[str, Tuning]]:
        return [(self.variant, self.tunables), *self.also]


class Case(Data, frozen=True):
    """One call of a kernel, with the runs that make it. It has one golden record."""

    name: str
    attrs: dict[str, Any]  # attributes and args, with defaults
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    expectations: tuple[Expectation, ...]
    runs: list[Run] = []
    batch: Shape = ()  # the leading axes along which it is cut into slices
    record: dict[str, Any] = {}
    metrics: dict[str, float] = {}
    untested: list[Run] = []  # built, and never executed
    unjudged: str = ""  # why the reference cannot compute it. Its variants are then held to each other

    @property
    def has_tolerance(self) -> bool:
        """Whether any output is judged by a tolerance or `compare`, and not by its hash."""
        return any(expectation.bounded for expectation in self.expectations)

    @property
    def slices(self) -> int:
        return math.prod(self.batch)

    @property
    def size(self) -> int:
        return self.slices * sum(tensor.size for tensor in (*self.inputs, *self.outputs))


class Shader(Data, frozen=True):
    sha256: bytes
    source: str  # the template or file that it came from
    generated: bool = False  # whether wgslock wrote it, for a copy or a clear in the kernel file


class Waiver(Data, frozen=True):
    """An entry of `known`: findings that are reported, and do not fail."""

    kind: str
    reason: str
    case: str | None = None
    variant: str | None = None
    variable: str | None = None
    line: int | None = None  # in the kernel file


class Plan(Data, frozen=True):
    kernel: str
    file: str
    cases: list[Case]
    shaders: dict[str, Shader]  # by file name in build/<kernel>/wgsl/
    profiles: list[Profile]
    variants: list[str] = []
    pruned: int = 0
    untested: dict[str, str] = {}
    skipped: dict[str, str] = {}  # cases that have no run, and why
    locked: dict[str, str] = {}  # each locked file's shader
    captured: bool = False  # whether `locked` holds the shaders of a recorded command
    runtime: str | None = None
    reference: str | None = None
    reference_settings: dict[str, Any] = {}  # what a built-in reference needs; only that reference reads it
    canonical: str | None = None
    compare: str | None = None
    uses: list[str] = []
    known: list[Waiver] = []
    added_cases: list[dict[str, Any]] = []  # those that it was planned for, if they are not the kernel file's

    def reference_of(self, case: Case) -> str | None:
        """Variants that must agree within a tolerance are held to a snapshot of the selected one."""
        if case.unjudged:
            return "snapshot" if case.has_tolerance else None
        return self.reference

    @property
    def uses_snapshots(self) -> bool:
        return any(self.reference_of(case) == "snapshot" for case in self.cases)

    def profiles_by_name(self) -> dict[str, Profile]:
        return {profile.name: profile for profile in self.profiles}
