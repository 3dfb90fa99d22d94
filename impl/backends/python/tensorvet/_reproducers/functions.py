"""Reproducers that call a user's own functions, or run the model that a case is exported as."""

from typing import Any

from tensorvet._callers import Caller
from tensorvet._errors import require
from tensorvet._graphs import OnnxCaller
from tensorvet._registry import Argument, adapter
from tensorvet._reproducers.code import Code, assignment, spelled
from tensorvet._reproducers.script import Script
from tensorvet._reproducers.source import copy_source
from tensorvet._reproducers.torch_script import write_traced
from tensorvet._runner import Run
from tensorvet._wire import Step


def _call(run: Run, step: Step, script: Script) -> Code:
    names = script.names
    if not step.dtype:
        hook = adapter.hook_for(step.op)
        keywords = hook.keywords(step.attributes, outputs=len(step.outputs))
        arrays = {spec.name for spec in run.request.inputs}
        inputs = [names[n].copy("K") if n in arrays else n and names[n] for n in step.inputs]
        return script.functions[hook.function](*[each or None for each in inputs], **keywords)
    binding = adapter.binding_for(step.op, step.dtype, backward=bool(step.gradients))
    assert isinstance(binding.run, Caller)

    def passed(name: str) -> Code:
        if binding.tensors == "numpy" or run.sequence:
            return names[name]
        return Code("as_tensor")(names[name])

    call = run.call_of(step)
    for i, name in enumerate(step.inputs):
        call.arguments[i] = Argument(passed(name), steers=False) if name else None
    call.heads = [passed(name) if name else None for name in step.heads]
    arguments, keywords = binding.run.arguments(call)
    return script.functions[binding.run.function](*arguments, **keywords)


def readable_torch(value: Code, dtype: str) -> Code:
    return (value.double() if "float" in dtype else value).numpy(force=True)


def _as_tensor(device: str) -> list[str]:
    return [
        "def as_tensor(x):",
        "    whole = x if x.base is None else x.base",
        "    offset = (x.ctypes.data - whole.ctypes.data) // x.itemsize",
        f"    flat = torch.from_numpy(whole.reshape(-1).view('u1')).to({device!r})",
        "    strides = [stride // x.itemsize for stride in x.strides]",
        "    return flat.view(getattr(torch, x.dtype.name)).as_strided(x.shape, strides, offset)",
        "",
    ]


def write_model(run: Run, script: Script, caller: OnnxCaller) -> tuple[dict[str, Code], list[Code]]:
    """Adds model.onnx and the inputs. Returns the feeds, and a name for each of its outputs."""
    step = run.request.steps[0]
    if run.is_one_graph():
        graph = run.graph()
        ours, outputs = {name: name for name in graph.inputs}, graph.observe
    else:
        require(len(run.request.steps) == 1, "the case runs as several models")
        graph = caller.graph_of(run.call_of(step))
        ours, outputs = {f"x{i}": name for i, name in enumerate(step.inputs)}, step.outputs
    script.files["model.onnx"], feeds = caller.export(graph)
    script.define_numpy_inputs()
    fed = {name: script.names[ours[name]] for name in feeds}
    return fed, [script.names[name] for name in outputs if name]


def write_functions(run: Run, script: Script) -> None:
    steps = run.request.steps
    if "binding" in steps[0].attributes and not steps[0].dtype:
        from tensorvet._reproducers.objects import write_object  # noqa: PLC0415

        write_object(run, script)
        return
    bindings = [
        adapter.binding_for(s.op, s.dtype, backward=bool(s.gradients)) for s in steps if s.dtype
    ]
    if bindings and bindings[0].trace:
        write_traced(run, script, bindings[0])
        return
    callers: list[Any] = [binding.run for binding in bindings]
    if run.is_one_graph():  # It may have only control steps, which have no binding.
        callers.insert(0, adapter.graph_caller)
    if callers and isinstance(callers[0], OnnxCaller):
        copy_source(script, [callers[0].function])
        feeds, outputs = write_model(run, script, callers[0])
        model = script.beside("model.onnx").read_bytes()
        call = script.functions[callers[0].function](model, feeds)
        script.lines.append(assignment(spelled(outputs), call))
        script.add_assertions(lambda value, _: value)
        return
    require(
        all(isinstance(each, Caller) for each in callers),
        "its function takes tensorvet's own types, such as a Graph",
    )
    callers += [adapter.hook_for(step.op) for step in steps if not step.dtype]
    copy_source(script, [each.function for each in callers])
    devices = [b.tensors.partition(":")[2] or "cpu" for b in bindings if b.tensors != "numpy"]
    if devices:
        script.imports.append("import torch")
        script.lines += _as_tensor(devices[0])
    script.define_numpy_inputs()
    for spec in run.request.inputs if devices and run.sequence else ():
        script.lines.append(
            assignment(script.names[spec.name], Code("as_tensor")(script.names[spec.name]))
        )
    of_steps = iter(bindings)
    for step in steps:
        script.pass_again(step)
        names = [script.names[name or "unused"] for name in step.gradients or step.outputs]
        result = script.names.fresh("result") if len(names) > 1 else names[0]
        script.lines.append(assignment(result, _call(run, step, script)))
        if len(names) > 1:
            listed = f"{result} if isinstance({result}, tuple) else [{result}]"
            padded = f"[*({listed}), *[None] * {len(names)}][:{len(names)}]"
            script.lines.append(f"{', '.join(map(str, names))} = {padded}")
        for output, position in (next(of_steps).inplace if step.dtype else {}).items():
            source = script.names[step.arguments()[position]]
            script.lines.append(
                f"{names[output]} = {source} if {names[output]} is None else {names[output]}"
            )
    script.add_assertions(readable_torch if devices else lambda value, _: value)
