"""MXNet's symbols, its Executor, and a scripted operator as a CustomOp."""

import json
import re
from collections.abc import Sequence
from typing import Any

import mxnet as mx

from tensorvet._errors import require
from tensorvet._reproducers.code import Code, assignment, spelled
from tensorvet.adapters._dialect import Dialect, Program, Unpacked, Value

_MX = Code("mx")
_DTYPES = ("float32", "float64")
_SIGNS = {"Add": "+", "Sub": "-", "Mul": "*"}


def _node_attributes(given: dict[str, str], results: list[str]) -> dict[str, str]:
    attributes = {"name": results[0]} | given
    shape = attributes.get("shape", "") + attributes.get("__shape__", "")
    has_shape = attributes.get("op", "_ones") in ("_ones", "_zeros") and shape
    if attributes.pop("shape_mode", "legacy") == "numpy" and has_shape:
        require(not re.search(r"-1|\b0|\(\)", shape), "legacy shapes have another spelling")
    attributes.pop("__ctx_group__", None)
    return attributes


def _variable(*, results: list[str], **given: str) -> Code:
    return _MX.sym.var(**_node_attributes(given, results))


def _body(text: str, results: list[str], unpacked: dict[str, list[str]]) -> list[str]:
    statements = re.findall(r"(\w+) = (\w+)\((\w+), (\w+)\)", text)
    lines = [f"[{', '.join(names)}] = {source}" for source, names in unpacked.items() if names]
    lines += [f"{name} = 0 * one" for name in results if name not in [s[0] for s in statements]]
    lines += [f"{name} = 0 * one" for name in sorted(set(re.findall(r"storage\d+", text)))]
    for result, op, left, right in statements:
        require(op in _SIGNS, f"a script's {op} has no mapping")
        lines.append(f"{result}{'[:]' * result.startswith('state')} = {left} {_SIGNS[op]} {right}")
    target = "out_data" if "in_data" in unpacked and len(unpacked) == 2 else "in_grad"
    lines += [f"self.assign({target}[{i}], req[{i}], {name})" for i, name in enumerate(results)]
    return [f"        {line}" for line in lines or ["pass"]]


def _register(script: dict[str, str], program: Program) -> None:
    require("storage" not in script and "gradient_storage" not in script, "its arrays are sparse")
    ins, outs, states, heads, grads = (
        [f"{stem}{i}" for i in range(int(script.get(count, 0)))]
        for stem, count in zip(
            ("in", "out", "state", "head", "grad"),
            ("arguments", "outputs", "states", "outputs", "arguments"),
            strict=True,
        )
    )
    dims, dtype = json.loads(script["dims"]), script.get("dtype", "float32")
    require(0 not in dims, "legacy shapes have no empty array")
    takes_heads = script.get("need_top_grad") != "False"
    given = {"in_data": ins, "aux": states}
    returned = given | {"out_data": outs, "out_grad": heads if takes_heads else []}
    program.do(
        assignment("one", _MX.nd.ones(dims, dtype=dtype)),
        "class Op(mx.operator.CustomOp):",
        "    def forward(self, is_train, req, in_data, out_data, aux):",
        *_body(script.get("forward", ""), outs, given),
        "    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):",
        *_body(script.get("backward", ""), grads, returned),
        "@mx.operator.register('scripted')",
        "class Definition(mx.operator.CustomOpProp):",
        f"    def __init__(self): super().__init__({takes_heads})",
        f"    def list_arguments(self): return {ins}",
        f"    def list_outputs(self): return {outs}",
        f"    def list_auxiliary_states(self): return {states}",
        "    def create_operator(self, *_): return Op()",
    )
    facts = {
        "infer_shape": dims,
        "infer_type": getattr(Code("np"), dtype),
        "infer_storage_type": "default",
    }
    for hook, fact in facts.items():
        # Its default shapes leave out the states, as its documentation says.
        if hook in script.get("overrides", "").split() or (hook == "infer_shape" and states):
            answer = spelled(tuple([fact] * len(names) for names in (ins, outs, states)))
            program.do(f"    def {hook}(self, _): return {answer}")


def _apply(*inputs: Value, results: list[str], program: Program, **given: str) -> tuple[Code, ...]:
    attributes = _node_attributes(given, results)
    op = attributes.pop("op")
    if op == "Custom":
        require(attributes["op_type"] == "scripted", "it has no such custom operator")
        _register(attributes, program)
        attributes = {"op_type": "scripted", "name": attributes["name"]}
    node = getattr(_MX.sym if hasattr(mx.sym, op) else _MX.sym._internal, op)(*inputs, **attributes)
    if len(results) == 1:
        return (node,)
    node = program.let("node", node)
    return tuple(node[i] for i in range(len(results)))


def _bind(symbol: Value, *arrays: Value, grad_req: Sequence[str] = (), program: Program) -> Code:
    require(all(array.note is None for array in arrays), "its layers take few sparse arrays")
    copies = program.let("arrays", [array.copy() for array in arrays])
    count = program.let("count", Code("len")(symbol.list_arguments()))
    wanted = {
        symbol.list_arguments()[i]: _MX.nd.zeros_like(arrays[i])
        for i, request in enumerate(grad_req)
        if request != "null"
    }
    gradients = {"args_grad": wanted, "grad_req": list(grad_req)} if wanted else {}
    return symbol.bind(_MX.cpu(), copies[:count], aux_states=copies[count:], **gradients)


def _copies(arrays: str, results: list[str]) -> Code:
    """The last of a pass's outputs may be the monitor's log, which is left off."""
    return Unpacked(f"[x if x is None else x.copy() for x in [*{arrays}, None]][:{len(results)}]")


def _gradients(executor: Value) -> str:
    return f"({executor}.grad_arrays or [None] * len({executor}.arg_arrays))"


def _forward(
    executor: Value,
    *arrays: Value,
    names: Sequence[str] = (),
    is_train: int = 0,
    seed: int = 0,
    results: list[str],
) -> Code:
    return _copies(
        str(executor.forward(bool(is_train), **dict(zip(names, arrays, strict=True)))), results
    )


def _backward(executor: Value, *heads: Value | None, results: list[str], program: Program) -> Code:
    given = [_MX.nd.ones_like(executor.outputs[i]) if x is None else x for i, x in enumerate(heads)]
    program.do(
        executor.backward(given) if any(x is not None for x in heads) else executor.backward()
    )
    return _copies(_gradients(executor), results)


def _arrays(executor: Value, *, results: list[str]) -> Code:
    variables = f"{executor}.arg_arrays + {executor}.aux_arrays"
    gradients = f"{_gradients(executor)} + [None] * len({executor}.aux_arrays)"
    return _copies(f"({variables} + {gradients} + {executor}.outputs)", results)


def _copy_params(
    executor: Value,
    *arrays: Value,
    names: Sequence[str],
    allow_extra_params: int = 0,
    program: Program,
) -> Value:
    named = dict(zip(names, arrays, strict=True))
    parts = [
        {k[4:]: v for k, v in named.items() if k.startswith(kind)} for kind in ("arg:", "aux:")
    ]
    program.do(executor.copy_params_from(*parts, bool(allow_extra_params)))
    return executor


def _reshape(executor: Value, **how: Any) -> Code:
    return executor.reshape(
        **{k: tuple(v) if isinstance(v, list) else bool(v) for k, v in how.items()}
    )


def hook(dialect: Dialect) -> None:
    dialect.hook("Variable", _DTYPES)(_variable)
    dialect.hook("Apply", _DTYPES)(_apply)
    dialect.hook("Group", _DTYPES)(lambda *symbols: _MX.sym.Group(list(symbols)))
    dialect.hook("Bind", _DTYPES)(_bind)
    dialect.hook("Forward", _DTYPES)(_forward)
    dialect.hook("Backward", _DTYPES)(_backward)
    dialect.hook("Arrays", _DTYPES)(_arrays)
    dialect.hook("CopyParams", _DTYPES)(_copy_params)
    dialect.hook("ReshapeExecutor", _DTYPES)(_reshape)
