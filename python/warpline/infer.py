"""Optimises an ONNX model once, then runs it on a GPU or on the CPU device.

from warpline import infer

infer.build("model.onnx", "model.plan", precision="fp16", shapes={"batch": (1, 8, 32)})
outputs = infer.Engine("model.plan").run({"images": images})
"""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p, c_int, c_longlong, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any, Callable, Union

from warpline._toolkit import toolkit

__all__ = ["DeviceArray", "Engine", "Error", "Port", "build"]

_Path = Union[str, "os.PathLike[str]"]
_Size = Union[int, Sequence[int]]
_MOST_AXES = 8
_Shape = c_longlong * _MOST_AXES
_Progress = ctypes.CFUNCTYPE(None, c_char_p, c_void_p)
# In DLPack: the name of a capsule that nobody has taken, CUDA's number, its default stream, and the deleter's offset.
_CAPSULE, _CUDA, _DEFAULT_STREAM, _DELETER = b"dltensor", 2, 1, 56


class Error(RuntimeError):
    """Why something was refused or failed."""


class _Tensor(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("is_on_device", c_int), ("element", c_int), ("rank", c_int), ("shape", _Shape)]


class _Port(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("element", c_int), ("rank", c_int), ("shapes", _Shape * 3)]


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(toolkit() / "lib64/libwarpline-infer.so.1"))
    library.wlInferLastError.restype = library.wlInferElementName.restype = c_char_p
    return library


@functools.cache
def _element_names() -> list[str]:
    names: list[str] = []
    while name := _library().wlInferElementName(len(names)):
        names.append(name.decode())
    return names


def _check(status: int, place: str = "") -> None:
    if status:
        raise Error(place + _library().wlInferLastError().decode())


def _python(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_new_capsule = _python("PyCapsule_New", ctypes.py_object, c_void_p, c_char_p, c_void_p)
_is_unused = _python("PyCapsule_IsValid", c_int, c_void_p, c_char_p)
_contents = _python("PyCapsule_GetPointer", c_void_p, c_void_p, c_char_p)


@ctypes.CFUNCTYPE(None, c_void_p)  # type: ignore[untyped-decorator]
def _end_capsule(capsule: int) -> None:
    if _is_unused(capsule, _CAPSULE):
        managed = _contents(capsule, _CAPSULE)
        ctypes.CFUNCTYPE(None, c_void_p)(c_void_p.from_address(managed + _DELETER).value or 0)(managed)


def build(
    model: _Path,
    plan: _Path,
    *,
    precision: str = "fp32",
    shapes: Mapping[str, Sequence[_Size]] | None = None,
    progress: Callable[[str], None] | None = None,
) -> None:
    """Writes a plan for a model, tuned for the current device.

    `precision` is fp32, fp16, bf16 or int8. `shapes` has the least, usual and greatest size of named dimensions, or
    those three shapes of inputs. `progress` hears of each stage.
    """

    def spelled(size: Any) -> str:
        return "x".join(map(str, size)) if isinstance(size, Sequence) else str(size)

    ranges = [f"{name}={':'.join(map(spelled, sizes))}".encode() for name, sizes in (shapes or {}).items()]
    report = _Progress(lambda stage, _: progress(stage.decode())) if progress else None
    arguments = os.fsencode(model), os.fsencode(plan), precision.encode(), (c_char_p * len(ranges))(*ranges)
    _check(_library().wlInferBuild(*arguments, len(ranges), report, None))


class _Handle:
    """Ends one of the library's objects with itself."""

    def __init__(self, end: Callable[[c_void_p], int]) -> None:
        self._as_parameter_, self._end = c_void_p(), end

    def __del__(self) -> None:
        if self._as_parameter_:
            self._end(self._as_parameter_)


class DeviceArray:
    """An output in the device's memory. Another run, or `torch.from_dlpack`, takes it without a copy."""

    __slots__ = ("_device", "_index", "_results", "_tensor")

    def __init__(self, results: _Handle, index: int, tensor: _Tensor, device: int) -> None:
        self._results, self._index, self._tensor, self._device = results, index, tensor, device

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape[: self._tensor.rank])

    @property
    def dtype(self) -> str:
        """Its type's name in NumPy."""
        return str(_element_names()[self._tensor.element])

    def numpy(self) -> Any:
        """A copy on the host. NumPy knows bfloat16 once `ml_dtypes` is imported."""
        import numpy

        array = numpy.empty(self.shape, self.dtype)
        _check(_library().wlInferRead(self._results, self._index, c_void_p(array.ctypes.data), c_size_t(array.nbytes)))
        return array

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._device

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a DeviceArray is shared only where it is: its numpy() makes a copy on the host")
        managed = c_void_p()
        _check(_library().wlInferToDLPack(self._results, self._index, byref(managed)))
        return _new_capsule(managed, _CAPSULE, ctypes.cast(_end_capsule, c_void_p))

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype})"


@dataclass(frozen=True)
class Port:
    """What an input must be: its type's name in NumPy, and its least, usual and greatest shapes."""

    dtype: str
    least: tuple[int, ...]
    usual: tuple[int, ...]
    most: tuple[int, ...]


class Engine:
    """A plan, loaded on the current device. `inputs` has a `Port` by each name, and `outputs` has their names."""

    def __init__(self, plan: _Path) -> None:
        library = _library()
        self._handle = _Handle(library.wlInferDestroy)
        _check(library.wlInferLoad(byref(self._handle._as_parameter_), os.fsencode(plan)))
        inputs, outputs, device, port, name = c_int(), c_int(), c_int(), _Port(), c_char_p()
        _check(library.wlInferDescribe(self._handle, byref(inputs), byref(outputs), byref(device)))
        self._device = device.value
        self.inputs: dict[str, Port] = {}
        self.outputs: list[str] = []
        for index in range(inputs.value):
            _check(library.wlInferInput(self._handle, index, byref(port)))
            shapes = (tuple(shape[: port.rank]) for shape in port.shapes)
            self.inputs[port.name.decode()] = Port(_element_names()[port.element], *shapes)
        for index in range(outputs.value):
            _check(library.wlInferOutputName(self._handle, index, byref(name)))
            self.outputs.append((name.value or b"").decode())

    def _describe(self, name: str, value: Any, tensor: _Tensor) -> Any:
        """Fills in a tensor, and returns what keeps its memory."""
        if hasattr(value, "__dlpack__") and not hasattr(value, "__array_interface__"):
            capsule = (
                value.__dlpack__(stream=_DEFAULT_STREAM)
                if value.__dlpack_device__()[0] == _CUDA
                else value.__dlpack__()
            )
            described = c_void_p(_contents(id(capsule), _CAPSULE))
            _check(_library().wlInferFromDLPack(self._handle, byref(tensor), described), f"input `{name}`: ")
            return capsule
        import numpy

        array = numpy.asarray(value)
        array = numpy.asarray(array, array.dtype.newbyteorder("="), order="C")
        if array.dtype.name not in _element_names() or array.ndim > _MOST_AXES:
            raise Error(f"input `{name}` is {array.dtype} {list(array.shape)}, which no plan takes")
        tensor.data, tensor.element = array.ctypes.data, _element_names().index(array.dtype.name)
        tensor.rank, tensor.shape = array.ndim, _Shape(*array.shape)
        return array

    def run(self, inputs: Mapping[str, Any], *, on_device: bool | None = None) -> dict[str, Any]:
        """Runs the model, and returns its outputs by name.

        An input is a NumPy array, or anything with DLPack, which is not copied if it is on the device. The outputs are
        `DeviceArray`s if `on_device` is true or, by default, if any input is there. Otherwise they are NumPy arrays.
        """
        if inputs.keys() != self.inputs.keys():
            raise Error(f"the plan's inputs are {list(self.inputs)}, and these were given: {list(inputs)}")
        tensors, outputs, kept = (_Tensor * len(inputs))(), (_Tensor * len(self.outputs))(), []
        for index, name in enumerate(self.inputs):
            value = inputs[name]
            if isinstance(value, DeviceArray) and value._device == self._device:
                tensors[index] = value._tensor
            else:
                kept.append(self._describe(name, value, tensors[index]))
        library = _library()
        results = _Handle(library.wlInferRelease)
        _check(
            library.wlInferRun(
                self._handle, tensors, len(tensors), outputs, len(outputs), byref(results._as_parameter_)
            )
        )
        arrays = {name: DeviceArray(results, at, outputs[at], self._device) for at, name in enumerate(self.outputs)}
        if on_device or on_device is None and any(tensor.is_on_device for tensor in tensors):
            return arrays
        return {name: array.numpy() for name, array in arrays.items()}
