"""Adapters that write each case as a program, and run that.

A mapping is called with Code, and returns the runtime's own call for it. So it cannot repair a
result, and a reproducer is the very program that ran.
"""

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tensorvet._callers import Caller, as_tuple, hook_of
from tensorvet._dtypes import Array
from tensorvet._errors import FaultError, Unsupported, require
from tensorvet._registry import Argument, Arithmetic, Binding, Call, Domain, adapter
from tensorvet._reproducers.code import Code, Names, assignment, spelled
from tensorvet._reproducers.script import Script, is_plain, numpy_view
from tensorvet._runner import Run
from tensorvet._values import as_output, as_value, refusal_of
from tensorvet._wire import Input, Refusal, Step

FLOATS = ("float32", "float64", "float16", "bfloat16")
SIGNED = ("int32", "int64", "int16", "int8")
UNSIGNED = ("uint32", "uint64", "uint16", "uint8")

_WITHOUT_GRADIENT = {
    *["And", "Or", "Xor", "Not", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot", "BitShift"],
    *["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "IsInf", "IsNaN"],
    *["ArgMax", "ArgMin", "NonZero", "Unique", "Ceil", "Floor", "Round", "Sign"],
    *["BitCast", "EyeLike", "Bernoulli", "Multinomial", "RandomNormalLike", "RandomUniformLike"],
    *["HannWindow", "HammingWindow", "BlackmanWindow"],
}


class Value(Code):
    """One of a case's values, and what is known of it before the program runs."""

    def __init__(
        self,
        code: object,
        dtype: str = "",
        shape: tuple[int, ...] = (),
        known: Array | None = None,
        note: Any = None,
    ) -> None:
        super().__init__(spelled(code))
        self.dtype, self.shape, self.ndim = dtype, shape, len(shape)
        self.known = known  # The elements of an input.
        self.note = note  # What one hook tells the next.


class Unpacked(Code):
    """A list, with an item for each of a step's outputs."""


def constant(value: Value | None, default: object = None) -> Any:
    """For an operand that the runtime takes as a Python value."""
    if value is None:
        return default
    if value.known is None:
        raise Unsupported("an axis or a shape is computed by another step")
    return (value.known.astype(float) if "float" in value.dtype else value.known).tolist()


@dataclass(frozen=True)
class ByDesign:
    """What a runtime documents or refuses on purpose. Such a case is unsupported."""

    ops: str  # With spaces between them, or "*".
    reason: str
    when: Callable[[Call], object] | None = None  # For another meaning.
    words: str = ""  # For a refusal: a pattern in its message.

    def is_for(self, op: str) -> bool:
        return self.ops == "*" or op in self.ops.split()


@dataclass
class Program:
    """For each step, or for all of a graph: the lines that compute some outputs."""

    run: Run
    names: Names
    parts: list[tuple[list[Step], list[str], list[str]]] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    values: dict[str, Value] = field(default_factory=dict)

    def let(self, stem: str, value: object) -> Code:
        name = self.names.fresh(stem)
        self.lines.append(assignment(name, value))
        return name

    def do(self, *statements: object) -> None:
        self.lines += map(str, statements)

    def take_lines(self) -> list[str]:
        lines, self.lines = self.lines, []
        return lines


class Dialect:
    """Subclasses say how the runtime's tensors are made and read. This one's are NumPy's."""

    tensors = "numpy"
    can_overwrite = True  # If not, each call of a sequence gets new tensors.

    def __init__(self, preamble: Sequence[str], by_design: Sequence[ByDesign] = ()) -> None:
        self._preamble = ["import io", "import numpy as np", *preamble]
        self._by_design = by_design
        self._globals: dict[str, Any] = {}
        exec("\n".join(self._preamble), self._globals)  # noqa: S102

    def opening(self, program: Program) -> None:
        """Adds what must come before the inputs."""

    def tensor(self, array: Code, spec: Input, program: Program) -> Code:
        return array

    def view(self, storage: Code, spec: Input, program: Program) -> Code:
        return self.tensor(numpy_view(storage, spec), spec, program)

    def overwrite(self, target: Code, source: Code) -> object:
        """The statement that copies one into the other."""
        return assignment(Code(f"{target}[...]"), source)

    def write_back(self, value: Any, spec: Input, run: Run) -> None:
        """Where a tensor is a copy of the case's storage, brings back what was done to it."""

    def to_numpy(self, value: Any) -> object:
        """Leaves what is not a tensor as it is."""
        return value

    def readable(self, value: Code, dtype: str) -> Code:
        return value

    def compiled(self, function: Code, program: Program) -> Code | None:
        """None to run the lines as they are."""
        return None

    def backward(self, step: Step, program: Program, lines: list[str]) -> None:
        """Adds the lines of the forward pass, and then gives each gradient its name."""
        raise NotImplementedError

    def message_of(self, error: Exception) -> str:
        return str(error)

    def bind(
        self,
        mappings: Mapping[str, Callable[..., Any]],
        dtypes: Iterable[str],
        domain: Domain | None = None,
        *,
        gradients: bool = False,
        **arithmetic: Any,
    ) -> None:
        declared, limits = Arithmetic(**arithmetic), domain or Domain()
        for op, mapping in mappings.items():
            caller = Caller(mapping, f"its {op}")
            binding = Binding(op, tuple(dtypes), caller, declared, {}, limits, self.tensors)
            adapter.operators.append(binding)
            if gradients and op not in _WITHOUT_GRADIENT:
                adapter.gradients.append(binding)

    def hook(
        self, step: str, dtypes: Iterable[str], **attributes: Sequence[object]
    ) -> Callable[[Callable[..., Any]], None]:
        """A parameter `program` gets the Program, and `results` the names of the outputs."""
        return lambda function: adapter.hooks.append(
            hook_of(step, function, tuple(dtypes), attributes, closed=bool(attributes))
        )

    def offer_graphs(self) -> None:
        adapter.run_graph = lambda _: ()  # Never called: run_case takes the whole case.

    def run_case(self, run: Run) -> None:
        request, contents = run.request, {}
        for position, spec in enumerate(request.inputs):
            flat = run.storages[spec.owner].elements(spec.dtype)
            contents[position] = flat.reshape(spec.shape) if is_plain(spec, request) else flat
        program = self._program(run, Names(), lambda spec: Code("data")[spec.owner])
        # Without that package, no case that would name it gets this far.
        scope = self._globals | {"data": contents, "ml_dtypes": sys.modules.get("ml_dtypes")}
        refusal: Refusal | None = None
        for steps, lines, outputs in program.parts:
            try:
                # A graph's later steps would meet the names that a refused one has left undefined.
                refusal = None if run.sequence else refusal
                if not refusal:
                    if run.sequence and self.can_overwrite:
                        run.pass_again(steps[0])
                    exec(compile("\n".join(lines), __file__, "exec"), scope)  # noqa: S102
                    results = [self.to_numpy(scope[str(program.names[n])]) for n in outputs]
                    if run.sequence:
                        arguments = {it: run.values[it] for it in steps[0].inputs if it}
                        run.sequence.after_a_call(
                            dict(zip(outputs, results, strict=True)), arguments
                        )
                    take = as_value if request.has_state() else as_output
                    run.values.update(
                        zip(outputs, [take(steps[0].op, x) for x in results], strict=True)
                    )
            except (Unsupported, FaultError):
                raise
            except Exception as error:  # noqa: BLE001
                refusal = self._refusal(error, steps)
            if refusal:
                run.values.update(dict.fromkeys(outputs, refusal))
        for spec in () if refusal else request.inputs:
            self.write_back(scope.get(str(program.names[spec.name])), spec, run)
        run.require_unchanged_inputs(f"{request.steps[0].op} wrote to an input")

    def write_case(self, run: Run, script: Script) -> None:
        program = self._program(run, script.names, script.contents)
        script.lines += [line for _, lines, _ in program.parts for line in lines]
        script.add_assertions(self.readable)
        statements = [line for line in self._preamble if not line.startswith("import")]
        text = "\n".join([*statements, *script.lines])
        script.imports += [
            line for line in self._preamble if line in statements or f"{line.split()[-1]}." in text
        ]

    def _refusal(self, error: Exception, steps: list[Step]) -> Refusal:
        for entry in self._by_design:
            is_for = any(entry.is_for(step.op) for step in steps)
            if (
                is_for
                and entry.words
                and re.search(entry.words, f"{type(error).__name__}: {error}")
            ):
                raise Unsupported(entry.reason)
        message = self.message_of(error)
        refusal = refusal_of(error)
        return refusal if message == str(error) else Refusal(message, refusal.traceback)

    def _program(self, run: Run, names: Names, contents: Callable[[Input], Code]) -> Program:
        request, program = run.request, Program(run, names)
        for spec in request.inputs:
            value = Value(
                names[spec.name], spec.dtype, spec.shape, np.asarray(run.values[spec.name])
            )
            program.values[spec.name] = value
        if request.has_state():
            for step in request.steps:
                require(not step.dtype, "operators and hooks are in one case")
                self._add_hook(step, program)
                program.parts.append(([step], program.take_lines(), step.outputs))
        elif request.is_a_sequence:
            for step in request.steps:
                self._add_operators([step], program)
                program.parts[-1][1][:0] = self._passing_again(step, program)
        else:
            self._add_operators(request.steps, program)
        used = set(re.findall(r"\w+", " ".join(x for _, lines, _ in program.parts for x in lines)))
        self.opening(program)
        storages: dict[int, Code] = {}
        for spec in request.inputs:
            if str(names[spec.name]) not in used:
                continue
            if is_plain(spec, request):
                made = self.tensor(contents(spec), spec, program)
            else:
                if spec.owner not in storages:
                    storages[spec.owner] = program.let(
                        "storage", contents(request.inputs[spec.owner])
                    )
                made = self.view(storages[spec.owner], spec, program)
            program.do(assignment(names[spec.name], made))
        program.parts[0][1][:0] = program.take_lines()
        return program

    def _passing_again(self, step: Step, program: Program) -> list[str]:
        lines = []
        for spec in program.run.request.inputs:
            if self.can_overwrite and spec.reuses and spec.name in step.arguments():
                holder, own = program.names[spec.reuses], program.names[spec.name]
                lines += [str(self.overwrite(holder, own)), assignment(own, holder)]
        return lines

    def _check_design(self, call: Call) -> None:
        for entry in self._by_design:
            if entry.when and entry.is_for(call.op) and entry.when(call):
                raise Unsupported(entry.reason)

    def _call_of(self, step: Step, program: Program) -> Call:
        call = program.run.call_of(step)
        call.heads, call.wanted = [], ()
        call.arguments = [
            Argument(program.values[n], steers=False) if n else None for n in step.inputs
        ]
        call.arguments += [None] * (len(step.steering) - len(step.inputs))
        self._check_design(call)
        return call

    def _add_hook(self, step: Step, program: Program) -> None:
        hook = adapter.hook_for(step.op)
        inputs = [program.values.get(name) for name in step.inputs]
        arguments = [None if x is None else Argument(x, steers=False) for x in inputs]
        self._check_design(Call(step.op, "", arguments, step.given, step.attributes, [], [], 0))
        extras = {"program": program, "results": step.outputs}
        result = hook.function(*inputs, **hook.keywords(step.attributes, **extras))
        names = [program.names[name] for name in step.outputs]
        results = [*as_tuple(result), *[None] * len(names)]
        if isinstance(result, Unpacked):
            program.do(assignment(spelled(names), result))
        for name, target, each in zip(step.outputs, names, results, strict=False):
            if not isinstance(result, Unpacked):
                program.do(assignment(target, each))
            program.values[name] = Value(
                target, note=each.note if isinstance(each, Value) else None
            )

    def _add_operators(self, steps: list[Step], program: Program) -> None:
        names = program.names
        made = {name for step in steps for name in step.outputs + step.gradients}
        observed = [name for name in program.run.request.observe if name in made]
        for step in steps:
            require(all(not n or n in program.values for n in step.inputs), "an output is left off")
            results = adapter.binding_for(step.op, step.dtype).run(self._call_of(step, program))
            for name, result, (kind, shape) in zip(
                step.outputs, results, step.output_types, strict=False
            ):
                if name and result is not None:
                    require(-1 not in shape, "a shape depends on what another step computes")
                    program.do(assignment(names[name], result))
                    program.values[name] = Value(names[name], kind, shape)
        lines = program.take_lines()
        if steps[-1].gradients:
            require(len(steps) == 1, "a backward pass is one of several steps")
            self.backward(steps[0], program, lines)
            outputs = observed
        else:
            outputs = [name for name in observed if name in program.values]
            require(outputs == observed or (outputs and len(steps) == 1), "an output is left off")
            self.call_as_function(program, lines, outputs)
        program.parts.append((steps, program.take_lines(), outputs))

    def call_as_function(self, program: Program, lines: list[str], outputs: list[str]) -> None:
        compiled = self.compiled(Code("f"), program)
        if compiled is None:
            program.do(*lines)
            return
        parameters = define_function(program, lines, outputs)
        targets = spelled([program.names[name] for name in outputs])
        program.do(assignment(targets, compiled(*[program.names[name] for name in parameters])))


def define_function(program: Program, lines: list[str], outputs: list[str]) -> list[str]:
    """Makes the lines the body of `f`. Returns the inputs that it takes."""
    names, used = program.names, set(re.findall(r"\w+", " ".join(lines)))
    parameters = [spec.name for spec in program.run.request.inputs if str(names[spec.name]) in used]
    program.do(f"def f({', '.join(str(names[name]) for name in parameters)}):")
    program.do(
        *(f"    {line}" for line in lines), f"    return {spelled([names[n] for n in outputs])}"
    )
    return parameters
