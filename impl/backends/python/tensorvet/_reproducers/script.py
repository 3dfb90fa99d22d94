"""A reproducer in the making: its inputs, the lines that an adapter adds, and its assertions."""

import io
import math
import re
import textwrap
from collections.abc import Callable

import numpy as np

from tensorvet._dtypes import NOT_IN_NUMPY, Array, dtype, name_of
from tensorvet._reproducers.code import NP, Code, Names, array_code, assignment, dtype_code
from tensorvet._wire import Claim, Input, Request, Step, row_major_strides

# A larger array goes into data.npz.
MAX_SPELLED_ELEMENTS = 40


def is_plain(spec: Input, request: Request) -> bool:
    """Row-major, and all of a storage that is its alone."""
    return (
        sum(other.owner == spec.owner for other in request.inputs) == 1
        and len(spec.storage) == math.prod(spec.shape) * dtype(spec.dtype).itemsize
        and (spec.strides == row_major_strides(spec.shape) or not spec.storage)
    )


def numpy_view(storage: Code, spec: Input) -> Code:
    size = dtype(spec.dtype).itemsize
    strides = tuple(stride * size for stride in spec.strides)
    return NP.ndarray(spec.shape, dtype_code(spec.dtype), storage, spec.offset * size, strides)


class Script:
    def __init__(self, request: Request, claim: Claim, versions: str) -> None:
        self.request = request
        self.names = Names()
        self.imports = ["import numpy as np"]
        self.lines: list[str] = []
        self.files: dict[str, bytes] = {}
        self.claim = claim
        self._versions = versions
        self.functions: dict[object, Code] = {}  # The name of each whose source it has.
        self._arrays: dict[str, Array] = {}

    def literal(self, array: Array) -> Code:
        if array.size <= MAX_SPELLED_ELEMENTS:
            return array_code(array)
        key, name = f"a{len(self._arrays)}", name_of(array.dtype)
        self._arrays[key] = array.view(f"u{array.itemsize}") if name in NOT_IN_NUMPY else array
        return (
            Code("data")[key].view(dtype_code(name)) if name in NOT_IN_NUMPY else Code("data")[key]
        )

    def contents(self, spec: Input) -> Code:
        """A plain input, or else the storage that it owns."""
        flat = np.frombuffer(spec.storage, dtype(spec.dtype))
        if spec.repeated_to:
            return NP.resize(self.literal(flat), spec.repeated_to)
        return self.literal(flat.reshape(spec.shape) if is_plain(spec, self.request) else flat)

    def define_numpy_inputs(self) -> None:
        for position, spec in enumerate(self.request.inputs):
            if is_plain(spec, self.request):
                self.lines.append(assignment(self.names[spec.name], self.contents(spec)))
                continue
            storage = self.names[f"storage {spec.owner}"]
            if spec.owner == position:
                self.lines.append(assignment(storage, self.contents(spec)))
            self.lines.append(assignment(self.names[spec.name], numpy_view(storage, spec)))

    def add_assertions(self, readable: Callable[[Code, str], Code]) -> None:
        """`readable` turns a value of that dtype into something that NumPy takes."""
        claim = self.claim
        if self.assert_of_a_sequence(readable):
            return
        if claim.kind == "memory" and not self.request.is_a_sequence:
            for spec in self.request.inputs:
                if is_plain(spec, self.request) and not spec.repeated_to:
                    arrays = readable(self.names[spec.name], spec.dtype), self.contents(spec)
                    self.lines.append(str(NP.testing.assert_array_equal(*arrays)))
        if not claim.outputs:
            self.lines.append(str(Code("print")(self.names[self.request.observe[-1]])))
        for name in self.outputs_to_assert():
            self._assert(name, readable(self.claimed_part_of(name), claim.outputs[name].dtype))

    def claimed_part_of(self, output: str) -> Code:
        block = self.claim.outputs[output].block
        return self.names[output][block] if block else self.names[output]

    def assert_typical_error(self) -> None:
        """Of `actual`, `expected` and `bound`, which may be arrays or tensors."""
        self.lines += [
            "shares = ((actual - expected) / bound)[(bound > 0) & (bound < float('inf'))]",
            "typical_error = float((shares**2).mean()) ** 0.5",
            f"assert typical_error <= {self.claim.typical_limit:.4g}, typical_error",
        ]

    def outputs_to_assert(self) -> list[str]:
        first_word = re.split(r"[\[ ]", self.claim.summary)[0]
        return [first_word] if first_word in self.claim.outputs else [*self.claim.outputs]

    def pass_again(self, step: Step, statement: str = "{}[...] = {}") -> None:
        for spec in self.request.inputs:
            if spec.reuses and spec.name in step.arguments():
                holder, own = self.names[spec.reuses], self.names[spec.name]
                self.lines += [statement.format(holder, own), assignment(own, holder)]

    def assert_of_a_sequence(self, readable: Callable[[Code, str], Code]) -> bool:
        """Whether the claim is one about two values."""
        claim, names = self.claim, self.names
        if claim.twins:
            a, b = (
                readable(names[name], claim.outputs[name].dtype)[index].item()
                for name, index in claim.twins
            )
            self.lines += [f"a, b = {a}, {b}", "assert repr(a) == repr(b), (a, b)"]
            return True
        if pair := re.match(r"(\S+) lies in the memory of (\S+),", claim.summary):
            result, source, kind = names[pair[1]], names[pair[2]], claim.outputs[pair[1]].dtype
            shown = f"repr({readable(result, kind)}.tolist())"
            self.lines += [
                f"before = {shown}",
                f"{source}[...] = {source} == 0",
                f"assert {shown} == before",
            ]
        return pair is not None

    def _assert(self, output: str, readable: Code) -> None:
        claim, value = self.claim, self.names[output]
        claimed = claim.outputs[output]
        name, expected, bound = claimed.dtype, claimed.expected, claimed.bound
        if claim.kind == "dtype":
            self.lines.append(f"assert {name!r} in str({value}.dtype), {value}.dtype")
            return
        is_float = "float" in name
        expected = expected.astype("f4") if name_of(expected.dtype) in NOT_IN_NUMPY else expected
        self.lines.append(assignment("actual", NP.asarray(readable, *[Code("float")] * is_float)))
        if claim.kind in ("shape", "error", "crash", "hang") or " has shape " in claim.summary:
            self.lines.append(f"assert actual.shape == {expected.shape}, actual.shape")
            return
        self.lines.append(assignment("expected", self.literal(expected)))
        if claim.typical_limit is not None:
            self.lines.append(assignment("bound", self.literal(bound)))
            self.assert_typical_error()
            return
        judged = np.isfinite(bound)
        right = "(actual == expected)"
        lost_sign = claim.kind == "state" and {"0", "-0.0"} <= set(re.split(",? ", claim.summary))
        if claim.signature == "sign of zero" or lost_sign:
            right, judged = "(np.signbit(actual) == np.signbit(expected))", judged & (expected == 0)
        elif is_float:
            bound = np.where(judged, bound, 0)
            tolerance = (
                self.literal(bound) if len(np.unique(bound)) > 1 else float(bound.max(initial=0))
            )
            self.lines.append(assignment("bound", tolerance))
            right = "np.isclose(actual, expected, rtol=0, atol=bound, equal_nan=True)"
        elif bound[judged].any():
            reach = self.literal(np.where(judged, bound, 0))
            right = f"np.less_equal(abs(actual.astype(object) - expected.astype(object)), {reach})"
        for other in claimed.others:
            # One by another convention has no bound of its own.
            answer = self.literal(other.astype(float) if is_float else other)
            is_near = f"np.isclose(actual, {answer}, rtol=0.01, atol=0, equal_nan=True)"
            right = f"({right} | {is_near if is_float else f'(actual == {answer})'})"
        mask = "" if judged.all() else f"[{self.literal(np.asarray(judged))}]"
        self.lines.append(f"assert {right}{mask}.all(), actual")

    def finish(self) -> dict[str, bytes]:
        body = "\n".join(self.lines)
        notes = [self._versions, self.claim.summary[:300]]
        if "fresh memory" in self.claim.summary:
            notes.append("It shows when the heap is not zero: run with MALLOC_PERTURB_=52.")
        # A first line could otherwise name an encoding.
        comment = ["#!/usr/bin/env python3", "#"] + [
            "# " + "".join(c if c.isprintable() else "?" for c in line)
            for note in notes
            for line in textwrap.wrap(note, 98)
        ]
        if "ml_dtypes." in body:
            self.imports.append("import ml_dtypes")
        if self._arrays:
            archive = io.BytesIO()
            np.savez_compressed(archive, **self._arrays)  # type: ignore[arg-type]
            self.files["data.npz"] = archive.getvalue()
            body = f"data = np.load({self.beside('data.npz')})\n{body}"
        imports = sorted(dict.fromkeys(self.imports), key=lambda it: "__future__" not in it)
        text = "\n".join([*comment, *imports, "", body, ""])
        return {"reproduce.py": text.encode(), **self.files}

    def beside(self, name: str) -> Code:
        self.imports.insert(0, "from pathlib import Path")
        return Code("Path(__file__)").with_name(name)
