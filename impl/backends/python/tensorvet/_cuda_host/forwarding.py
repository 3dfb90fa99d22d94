"""Python's side of an extension. include/tensorvet_torch/messages.hpp is the other."""

import ctypes
import itertools
import json
import os
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from tensorvet._cuda_host import graphs, memory, tensors
from tensorvet._torch import dtype_name

DTYPES = [
    getattr(torch, name)
    for name in """uint8 int8 int16 int32 int64 float16 float32 float64 bool bfloat16 float8_e4m3fn
    float8_e5m2 uint16 uint32 uint64""".split()  # noqa: SIM905
]
FORMATS = [
    torch.contiguous_format,
    torch.preserve_format,
    torch.channels_last,
    torch.channels_last_3d,
]
_DEVICES = [torch.device("cpu"), memory.GPU]
_EXCEPTIONS = {"TypeError": TypeError, "RuntimeError": RuntimeError}
_INITIALIZERS = -1
_AskPython = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)


class _Options(dict[str, Any]):
    """TensorOptions, as keywords."""


# C++ has these, and ATen has no such operator, or one that the modes would not understand.
_METHODS: dict[str, Callable[..., Any]] = {
    "item": lambda x: x.item(),
    "requires_grad": lambda x: x.requires_grad,
    "storage_offset": lambda x: x.storage_offset(),
    "is_contiguous": lambda x, layout: x.is_contiguous(memory_format=layout),
    "to": lambda x, *rest: x.to(**rest[0]) if isinstance(rest[0], _Options) else x.to(*rest),
    "tensor": lambda values, options=None: torch.tensor(values, **_as_options(options)),
}


def _as_options(given: object) -> dict[str, Any]:
    if isinstance(given, torch.dtype | torch.device):
        return {"dtype" if isinstance(given, torch.dtype) else "device": given}
    return given if isinstance(given, _Options) else {}


def _fitted(schema: Any, given: Sequence[Any]) -> dict[str, Any] | None:
    """C++ passes all arguments by position, with the outputs first and several in TensorOptions."""
    declared = sorted(schema.arguments, key=lambda it: not it.is_out)
    names = [it.name for it in declared]
    bound: dict[str, Any] = {}
    for value in given:
        if not declared:
            return None
        kind = str(declared[0].real_type)
        if declared[0].name == "dtype" and "pin_memory" in names:
            if value is not None and not _as_options(value) and not isinstance(value, _Options):
                return None
            bound |= _as_options(value)
            declared = declared[4:]
            continue
        if "List[int]" in kind.replace("SymInt", "int") and type(value) is int:
            value = [value]  # noqa: PLW2901
        elif "List" in kind and "Optional" not in kind and value is None:
            value = []  # noqa: PLW2901
        elif isinstance(value, list) and len(value) == 1 and "List" not in kind:
            value = value[0]  # noqa: PLW2901
        bound[declared.pop(0).name] = value
    return bound


def _call_aten(name: str, given: Sequence[Any]) -> Any:
    packet = getattr(torch.ops.aten, name.removesuffix("_out"))
    for overload in packet.overloads():
        op = getattr(packet, overload)
        has_outputs = any(it.is_out for it in op._schema.arguments)
        bound = _fitted(op._schema, given) if has_outputs == name.endswith("_out") else None
        if bound is None or not any("Tensor" in str(it.type) for it in op._schema.returns):
            continue
        positional = [it.name for it in op._schema.arguments if not it.kwarg_only]
        arguments = [bound.pop(each) for each in positional if each in bound]
        try:
            torch._C._check_schema_allow_fake_script_object(op._schema, *arguments, **bound)
        except RuntimeError:
            continue
        return op(*arguments, **bound)
    raise TypeError(f"no overload of at::{name} takes {[type(it).__name__ for it in given]}")


class Extension:
    """A library that was built against our headers."""

    def __init__(self, name: str, path: Path) -> None:
        # It must find CUDA's functions in the runtime that it names, and not in torch's.
        self._call = ctypes.CDLL(str(path), os.RTLD_NOW | os.RTLD_DEEPBIND).tensorvet_call
        self._call.restype = ctypes.c_char_p
        self._call.argtypes = [_AskPython, ctypes.c_int64, ctypes.c_char_p]
        self._ask_python = _AskPython(self._answer)
        self._held: dict[int, Any] = {}
        self._handles = itertools.count(1)
        self._answered = ctypes.create_string_buffer(0)
        self._raised: BaseException | None = None
        self._implementations: list[tuple[str, str, str, int]] = []
        self._libraries: dict[str, Any] = {}
        self.module = types.ModuleType(name)
        self.module.__file__ = str(path)
        self._invoke(_INITIALIZERS, [])
        # An operator may be defined in a later file than its kernel.
        for namespace, op, key, number in self._implementations:
            self._implement(namespace, op, key, number)

    def _implement(self, namespace: str, op: str, key: str, number: int) -> None:
        name, _, overload = op.rpartition("::")[2].partition(".")
        schema = getattr(
            getattr(getattr(torch.ops, namespace), name), overload or "default"
        )._schema

        def kernel(*arguments: Any, **keywords: Any) -> Any:
            # torch leaves out those that have their defaults.
            later = schema.arguments[len(arguments) :]
            rest = [keywords.get(it.name, it.default_value) for it in later]
            return self._run(number, [*arguments, *rest])

        self._library(namespace).impl(op, kernel, key)

    def _library(self, namespace: str) -> Any:
        if namespace not in self._libraries:
            self._libraries[namespace] = torch.library.Library(namespace, "FRAGMENT")
        return self._libraries[namespace]

    def _define_function(self, name: str, number: int, parameters: list[Any]) -> None:
        def function(*arguments: Any, **keywords: Any) -> Any:
            later = []
            for parameter, fallback in parameters[len(arguments) :]:
                if parameter not in keywords and not fallback:
                    raise TypeError(f"{name}() lacks the argument {parameter}")
                later.append(keywords.pop(parameter, *fallback))
            if keywords:
                raise TypeError(f"{name}() has no parameter {min(keywords)}")
            return self._run(number, [*arguments, *later])

        function.__name__ = function.__qualname__ = name
        setattr(self.module, name, function)

    def _run(self, number: int, given: Sequence[Any]) -> Any:
        with graphs.as_one_piece(), tensors.imitating():
            result = self._invoke(number, given)
        graphs.record(lambda: self._invoke(number, given), result)
        return result

    def _invoke(self, number: int, arguments: Sequence[Any]) -> Any:
        reply = self._call(self._ask_python, number, self._written([*arguments]).encode())
        *failure, result = self._read(reply)
        if failure == ["Python"] and self._raised:
            raised, self._raised = self._raised, None
            raise raised
        if failure:
            raise _EXCEPTIONS[failure[0]](result)
        return result

    def _answer(self, message: bytes) -> int:
        try:
            name, *given = self._read(message)
            if name == ":function":
                result = self._define_function(*given)  # type: ignore[func-returns-value]
            elif name == ":define":
                result = self._library(given[0]).define(given[1])
            elif name == ":implement":
                result = self._implementations.append(tuple(given))  # type: ignore[func-returns-value]
            else:
                result = _METHODS[name](*given) if name in _METHODS else _call_aten(name, given)
            text = self._written(result)
        except BaseException as error:  # noqa: BLE001
            self._raised = error
            text = "E" + self._written(str(error))[1:]
        self._answered = ctypes.create_string_buffer(text.encode())
        return ctypes.addressof(self._answered)

    def _read(self, message: bytes) -> list[Any]:
        text = message.decode(errors="replace")
        released, *values = json.loads(text, object_hook=self._tagged, strict=False)
        for handle in released.split():
            del self._held[int(handle)]
        return [*values]

    def _tagged(self, tagged: dict[str, Any]) -> object:
        ((tag, value),) = tagged.items()
        if tag == "options":
            keywords = zip(("dtype", "device", "memory_format"), value, strict=True)
            return _Options((name, it) for name, it in keywords if it is not None)
        tables: dict[str, Any] = {
            "tensor": self._held,
            "dtype": DTYPES,
            "device": _DEVICES,
            "format": FORMATS,
        }
        if tag in tables:
            return tables[tag][value]
        return tuple(value) if tag == "tuple" else float.fromhex(value)

    def _written(self, value: Any) -> str:  # noqa: PLR0911
        if value is None:
            return "N"
        if isinstance(value, torch.Tensor):
            return self._described(value)
        if isinstance(value, list | tuple):
            return " ".join([f"L {len(value)}", *map(self._written, value)])
        if isinstance(value, str):
            return f"S {len(value.encode())} {value}"
        if isinstance(value, torch.dtype):
            return f"D {DTYPES.index(value)}"
        if isinstance(value, torch.device):
            return f"V {int(value.type == 'cuda')}"
        if hasattr(value, "__index__"):
            return f"{'B' if isinstance(value, bool) else 'I'} {int(value)}"
        return f"R {float(value).hex()}"

    def _described(self, tensor: Any) -> str:
        handle = next(self._handles)
        address, is_cuda = memory.address_of(tensor), tensors.is_cuda(tensor)
        with torch._C.DisableTorchFunction():
            if tensor.dtype not in DTYPES:
                raise TypeError(f"an extension on cuda-host takes no {dtype_name(tensor.dtype)}")
            facts = [DTYPES.index(tensor.dtype), tensor.element_size(), is_cuda]
            facts += [tensor.is_contiguous(), address, tensor.dim()]
            facts += itertools.chain(*zip(tensor.shape, tensor.stride(), strict=True))
        self._held[handle] = tensor
        return f"T {handle} {' '.join(str(int(fact)) for fact in facts)}"
