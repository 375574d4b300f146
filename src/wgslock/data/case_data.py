"""The host's side of one case, or of one slice of it: its inputs, and what its outputs should be."""

import copy
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from wgslock.base.errors import BadInput, near_miss
from wgslock.base.user_functions import UserFunction
from wgslock.data import storage
from wgslock.data.compare import differences, worst_difference
from wgslock.data.generate import DataFiles, Window, generate
from wgslock.data.storage import Array
from wgslock.model.jobs import CaseSetup
from wgslock.model.plan import Expectation, Tensor
from wgslock.model.sources import Source

_functions: dict[str, UserFunction] = {}


@cache
def _scratch() -> Path:
    return Path(tempfile.mkdtemp()).resolve()  # in a folder that the worker's parent removes


def _function(setup: CaseSetup, spec: str) -> UserFunction:
    code = setup.code[spec]
    if code.key not in _functions:
        _functions[code.key] = UserFunction.from_copy(code, _scratch())
    return _functions[code.key]


class CaseSlice:
    """One slice of a case. A case that is not sliced has one."""

    count = 1  # of slices; a stack has more

    def __init__(self, setup: CaseSetup, index: int, inputs: dict[str, Array] | None = None) -> None:
        """`inputs` are the elements of its inputs, if they are made already."""
        self._setup, self.case, self.index = setup, setup.case, index
        self._function = partial(_function, setup)
        self._data_files = DataFiles(setup.files, self._function)
        self.origin = tuple(map(int, np.unravel_index(index, setup.case.batch))) if setup.case.batch else ()
        self._inputs = inputs or {tensor.name: self._elements(tensor, tensor.source) for tensor in setup.case.inputs}
        self.wanted: dict[str, list[Array | None]] = {}  # by oracle, for each output

    def _elements(self, tensor: Tensor, source: Source | None, dtype: Any = None) -> Array:
        total = tensor.count if tensor.total is None else tensor.total
        return self._generated(tensor, source, dtype, Window(tensor.starts[self.index], tensor.count, total))

    def _generated(self, tensor: Tensor, source: Source | None, dtype: Any, window: Window) -> Array:
        try:
            with np.errstate(all="ignore"):
                return generate(
                    source or Source(),
                    storage.element_dtype(tensor) if dtype is None else dtype,
                    window,
                    tensor.name,
                    self._data_files,
                )
        except (ValueError, OverflowError, EOFError) as error:
            raise BadInput(
                f"the data of `{tensor.name}` does not fit it: {str(error).rstrip('.')}. Correct the case."
            ) from None

    def slices(self) -> Iterator["CaseSlice"]:
        """Each of its slices, with what the oracles have said of it so far."""
        yield self

    def with_inputs(self, change: Callable[[Array], Array]) -> "CaseSlice":
        """A copy whose inputs are changed, and whose oracles have yet to be asked."""
        other = copy.copy(self)
        other._inputs, other.wanted = {name: change(array) for name, array in self._inputs.items()}, {}
        return other

    def initial_bytes(self) -> dict[str, Array]:
        """The bytes that each port starts with. An output that starts unwritten has no entry."""
        found = {}
        for tensor in (*self.case.inputs, *(tensor for tensor in self.case.outputs if tensor.source)):
            elements = (
                self._inputs[tensor.name] if tensor.name in self._inputs else self._elements(tensor, tensor.source)
            )
            try:
                found[tensor.name] = storage.encode(tensor, elements)
            except ValueError as error:
                raise BadInput(f"`{tensor.name}` cannot be narrowed: {error}. Keep its data in range.") from None
        return found

    def ask_oracles(self) -> None:
        """Get the wanted outputs from the reference, the expected data and the snapshot."""
        setup, ports = self._setup, list(zip(self.case.outputs, self.case.expectations, strict=True))
        expected = {
            tensor.name: self._elements(
                _without_gaps(tensor), want.expected, np.dtype("float64") if _unrounded(tensor, want) else None
            )
            for tensor, want in ports
            if want.expected
        }
        # Expected data for every output stands in for onnxruntime, which may refuse the operator.
        replaces_onnx = setup.reference == "onnx" and len(expected) == len(ports)
        if setup.reference and setup.reference != "snapshot" and not replaces_onnx:
            self.wanted["reference"] = self.canonical(self._reference(setup.reference))
        if expected:
            arrays = [expected[t.name].reshape(storage.full_shape(t)) if t.name in expected else None for t, _ in ports]
            self.wanted["expected data"] = self.canonical(arrays) if len(expected) == len(ports) else arrays
        if setup.snapshot:
            self.wanted["snapshot"] = [
                from_npy(data, tensor) for data, (tensor, _) in zip(setup.snapshot, ports, strict=True)
            ]

    def _reference(self, spec: str) -> list[Array]:
        with self.calling_reference(spec) as call:
            return call(self._inputs)

    @contextmanager
    def calling_reference(self, spec: str) -> Iterator[Callable[[dict[str, Array]], list[Array]]]:
        """Gives a function from the input elements of any slice of this case to the reference's outputs."""
        case = self.case

        def viewed(elements: dict[str, Array]) -> dict[str, Array]:
            return {tensor.name: storage.as_viewed(tensor, elements[tensor.name].copy()) for tensor in case.inputs}

        if spec == "onnx":
            from wgslock.data.onnx_node import Operator
            from wgslock.data.onnx_reference import run_onnx

            operator = Operator(**self._setup.reference_settings)
            yield lambda elements: self._returned_arrays(
                run_onnx(operator, viewed(elements), case.attrs, case.outputs),
                lambda message: BadInput(f"onnxruntime {message}"),
                True,
            )
            return
        for tensor in case.outputs:
            storage.element_dtype(tensor)  # which may import a library, and must not find a module of the project
        function = self._function(spec)
        with function.calling() as call:
            yield lambda elements: self._returned_arrays(call(viewed(elements), dict(case.attrs)), function.error, True)

    def _returned_arrays(self, given: Any, error: Any, shaped: bool) -> list[Array]:
        """Check what a function returned. With `shaped`, each array must have its output's shape."""
        names = [tensor.name for tensor in self.case.outputs]
        if not isinstance(given, dict):
            raise error(f"returned {type(given).__name__}. Return a dict of arrays, with the keys {', '.join(names)}.")
        arrays = []
        for tensor, want in zip(self.case.outputs, self.case.expectations, strict=True):
            if tensor.name not in given:
                raise error(f"returned no `{tensor.name}`. Add it. {near_miss(tensor.name, map(str, given))}")
            try:
                arrays.append(
                    storage.cast(given[tensor.name], storage.element_dtype(tensor).base, wide=shaped and want.bounded)
                )
            except ValueError as problem:
                raise error(f"returned an unfit `{tensor.name}`: {problem}. Convert it as the kernel does.") from None
            if shaped and arrays[-1].shape != storage.full_shape(tensor):
                shapes = f"{list(arrays[-1].shape)}, not {list(storage.full_shape(tensor))}"
                raise error(f"returned `{tensor.name}` with the shape {shapes}. Match the output's shape.")
        return arrays

    def canonical(self, arrays: Iterable[Any]) -> list[Any]:
        """Outputs as the kernel's `canonical` function arranges them."""
        if not self._setup.canonical:
            return list(arrays)
        function = self._function(self._setup.canonical)
        given = {tensor.name: array.copy() for tensor, array in zip(self.case.outputs, arrays, strict=True)}
        returned = function(given)
        return self._returned_arrays(
            given | returned if isinstance(returned, dict) else returned, function.error, False
        )

    def differences(self, arrays: list[Array]) -> list[dict[str, Any]]:
        """How outputs differ from the first oracle that they do not match."""
        for oracle, wanted in self.wanted.items():
            found: list[dict[str, Any]] = []
            for tensor, expectation, got, want in zip(
                self.case.outputs, self.case.expectations, arrays, wanted, strict=True
            ):
                if want is None or (not expectation.bounded and storage.same_bits(got, want)):
                    continue
                parts = (
                    self._custom_differences(tensor, expectation, got, want)
                    if expectation.custom
                    else differences(tensor.name, got, want, expectation, self.origin)
                )
                found += [part | {"source": oracle, "bounded": expectation.bounded} for part in parts]
            if found:
                return found
        return []

    def zeros_pass_compare(self, expectation: Expectation, want: Array) -> bool:
        """Whether `compare` gives an all-zero output an error within the tolerance."""
        try:
            with np.errstate(all="ignore"):
                answer = self._function(self._setup.compare or "")(np.zeros_like(want), want.copy())
        except BadInput:  # as where it divides by the output's norm
            return False
        is_error = isinstance(answer, int | float | np.number) and not isinstance(answer, bool)
        return is_error and abs(float(answer)) <= expectation.tolerance

    def _custom_differences(
        self, tensor: Tensor, expectation: Expectation, got: Array, want: Array
    ) -> list[dict[str, Any]]:
        """`compare` returns whether an output is right, or an error that `tolerance` bounds."""
        function = self._function(self._setup.compare or "")
        if got.shape == want.shape and got.dtype.names == want.dtype.names:
            answer = function(got.copy(), want.copy())
            if isinstance(answer, bool | np.bool_):
                says = "" if answer else "is refused by `compare`"
            elif isinstance(answer, int | float | np.number):
                says = (
                    ""
                    if abs(float(answer)) <= expectation.tolerance
                    else f"has an error of {answer:.6g} by `compare`, over {expectation.tolerance:g}"
                )
            else:
                raise function.error(f"returned {type(answer).__name__}. Return one number, or True or False.")
            if not says:
                return []
        else:
            says = "has another shape"
        return [worst_difference(tensor.name, got, want, self.origin) | {"says": says}]


def _without_gaps(tensor: Tensor) -> Tensor:
    """Expected data covers an output's view, and not its whole buffer."""
    return tensor if tensor.strides is None else replace(tensor, strides=None, offset=0, length=None)


def _unrounded(tensor: Tensor, want: Expectation) -> bool:
    """Whether expected data is kept in float64, since a tolerance is measured from the exact value."""
    return want.bounded and "float" in tensor.dtype and not tensor.layout


def to_npy(array: Array) -> bytes:
    """A .npy file, which cannot name bfloat16: that is saved as float32."""
    file = io.BytesIO()
    np.save(file, array.astype(np.float32) if array.dtype.name == "bfloat16" else np.asarray(array, order="C"))
    return file.getvalue()


def from_npy(data: bytes, tensor: Tensor) -> Array:
    return storage.cast(np.load(io.BytesIO(data)), storage.element_dtype(tensor).base)
