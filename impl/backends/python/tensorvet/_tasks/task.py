"""A task's file, at any extents: its `Model`, `get_inputs` and `get_init_inputs`."""

import ast
import contextlib
import functools
import operator
import sys
import types
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from tensorvet._callers import parameters_of
from tensorvet._pytorch.modes import OperatorMode, WithoutGpu
from tensorvet._reproducers.code import Names

Extents = Mapping[str, int]
SEED = 42
_FUNCTIONS = ("get_inputs", "get_init_inputs")
_NUMBERS = "__numbers__"
_RANDOM = {"rand": (0.0, 1.0), "randn": (-4.0, 4.0)}
_COPYING = ("_to_copy", "detach", "clone")
_AFFINE = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


@dataclass
class Slot:
    """Where a module keeps a tensor."""

    table: dict[str, Any]
    key: str
    is_parameter: bool

    @property
    def tensor(self) -> Any:
        return self.table[self.key]


def slots_of(model: Any) -> dict[str, Slot]:
    """By their dotted names: the parameters, the buffers, and tensors that are plain attributes."""
    return {
        f"{prefix}.{key}".lstrip("."): Slot(table, key, table is module._parameters)
        for prefix, module in model.named_modules()
        for table in (module._parameters, module._buffers, vars(module))
        for key, value in table.items()
        if isinstance(value, torch.Tensor)
    }


class _Numbers(ast.NodeTransformer):
    """Gives a name to each whole number that could be an extent, and has the code look it up."""

    def __init__(self, names: Names) -> None:
        self.values: dict[str, int] = {}
        self._names = names
        self._stem = "n"

    def visit_Module(self, node: ast.Module) -> ast.AST:
        for statement in node.body:
            is_an_assignment = isinstance(statement, ast.Assign | ast.AnnAssign)
            if is_an_assignment or getattr(statement, "name", "") in _FUNCTIONS:
                self.visit(statement)
        return ast.fix_missing_locations(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        target = node.targets[-1]
        if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
            node.value.elts = [*map(self._as, target.elts, node.value.elts)]
        else:
            node.value = self._as(target, node.value)
        return node

    def _as(self, target: ast.expr, value: ast.expr) -> Any:
        self._stem = target.id if isinstance(target, ast.Name) else "n"
        if not isinstance(value, ast.Constant):
            self._stem += "_0"
        try:
            return self.visit(value)
        finally:
            self._stem = "n"

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if type(node.value) is not int or node.value <= 1:
            return node
        name = str(self._names.fresh(self._stem))
        if self._stem[-1].isdigit() and self._stem[-2:-1] == "_":
            self._stem = f"{self._stem[:-1]}{(int(self._stem[-1]) + 1) % 10}"
        self.values[name] = node.value
        lookup = ast.Subscript(ast.Name(_NUMBERS, ast.Load()), ast.Constant(name), ast.Load())
        return ast.copy_location(lookup, node)


class _Origins(OperatorMode):
    """Follows which tensors are plain noise, and between which numbers they lie."""

    def __init__(self) -> None:
        super().__init__()
        self._ranges: dict[int, tuple[Any, float, float]] = {}

    def __torch_dispatch__(
        self, op: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result, name = op(*args, **kwargs or {}), op.overloadpacket.__name__
        ends = _RANDOM.get(name.removesuffix("_like"))
        source = self._ranges.get(id(args[0])) if args else None
        if source and (op._schema.is_mutable or op.is_view) and name != "detach":
            del self._ranges[id(args[0])]
        elif source and name in _COPYING:
            ends = source[1:]
        elif source and name in _AFFINE and isinstance(args[1], int | float) and args[1] != 0:
            low, high = sorted(_AFFINE[name](end, args[1]) for end in source[1:])
            # An offset that keeps it to one sign is there for a reason, as in a divisor.
            ends = (low, high) if low <= 0 <= high else None
        if ends and result.is_floating_point():
            self._ranges[id(result)] = result, *ends
        return result

    def is_noise(self, tensor: Any) -> bool:
        return id(tensor) in self._ranges


class _WithoutNoise(OperatorMode):
    def __torch_dispatch__(
        self, op: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        blank = {"device": "meta"} if op.overloadpacket.__name__ in _RANDOM else {}
        return op(*args, **(kwargs or {}) | blank)


class Instance:
    """The task at some extents."""

    def __init__(self, module: types.ModuleType) -> None:
        self._module = module

    def globals(self, names: Collection[str]) -> dict[str, Any]:
        defined = vars(self._module).items()
        return {name: it for name, it in defined if name in names and not name.startswith("__")}

    def init_arguments(self) -> list[Any]:
        torch.manual_seed(SEED)
        with WithoutGpu():
            return [*self._module.get_init_inputs()]

    def build(self, solution: Any = None) -> Any:
        """The task's model or a solution's class, with one seed, as KernelBench builds both."""
        arguments = self.init_arguments()
        torch.manual_seed(SEED)
        if solution:
            return solution(*arguments)
        with WithoutGpu():
            return self._module.Model(*arguments)

    def arguments(self) -> list[Any]:
        torch.manual_seed(SEED)
        with WithoutGpu():
            return [*self._module.get_inputs()]

    def integer_arguments(self) -> list[Any]:
        """Those of floats, which may take gigabytes, have no values."""
        with contextlib.suppress(RuntimeError, NotImplementedError), _WithoutNoise():
            arguments = self.arguments()
            tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
            if all(each.is_floating_point() or not each.is_meta for each in tensors):
                return arguments
        return self.arguments()

    def _without_values(self, make: Any) -> Any:
        with contextlib.suppress(RuntimeError, NotImplementedError), torch.device("meta"):
            return make()
        return make()  # It reads some value.

    @functools.cached_property
    def blank_model(self) -> Any:
        return self._without_values(self.build)

    @functools.cached_property
    def blank_arguments(self) -> list[Any]:
        arguments: list[Any] = self._without_values(self.arguments)
        return arguments

    def noisy_positions(self) -> list[int]:
        """Any other argument may have a structure on which a solution can count."""
        with _Origins() as origins:
            arguments = self._without_values(self.arguments)
        return [at for at, each in enumerate(arguments) if origins.is_noise(each)]

    def argument_names(self) -> Iterator[str]:
        named = [
            it for it in parameters_of(self.blank_model.forward) if it.kind < it.VAR_POSITIONAL
        ]
        for at in range(len(self.blank_arguments)):
            yield named[at].name if at < len(named) else f"input{at}"


class Task:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.names = Names(taken="return in inf ties step out out0 out1 out2 _")
        numbers = _Numbers(self.names)
        self._code = compile(numbers.visit(ast.parse(path.read_bytes(), path)), path, "exec")
        self.numbers = numbers.values
        sys.path.append(str(path.absolute().parent))
        self._at = functools.lru_cache(maxsize=8)(self._instance)
        self.at({})

    def at(self, extents: Extents) -> Instance:
        return self._at(tuple(sorted(extents.items())))

    def _instance(self, extents: tuple[tuple[str, int], ...]) -> Instance:
        module = sys.modules["tensorvet_task"] = types.ModuleType("tensorvet_task")
        vars(module).update({"__file__": str(self.path), _NUMBERS: self.numbers | dict(extents)})
        with WithoutGpu():
            exec(self._code, vars(module))  # noqa: S102
        if lacking := [name for name in ("Model", *_FUNCTIONS) if name not in vars(module)]:
            raise ValueError(f"{self.path} is no task: it defines no {lacking[0]}")
        return Instance(module)
