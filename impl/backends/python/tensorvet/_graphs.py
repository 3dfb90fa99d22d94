"""Functions that take a whole graph, and get one step as a graph of one node."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tensorvet._dtypes import Array, name_of
from tensorvet._errors import require
from tensorvet._registry import FOREIGN_STEP, Call, Graph, Node, adapter, settings

USUAL_EXPORT_OPSET = 25
_LOWER_VARIANTS = 128


class GraphCaller:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, call: Call) -> Sequence[object]:
        graph = self.graph_of(call)
        try:
            results = iter(self.run_graph(graph))
        finally:
            call.remark = graph.remark
        return [next(results, None) if kind else None for kind in call.outputs]

    def offer_graphs(self) -> None:
        """It then gets whole graphs too, and not only the steps that it is bound to."""
        adapter.run_graph, adapter.graph_caller = self.run_graph, self
        adapter.takes_onnx = isinstance(self, OnnxCaller)

    def run_graph(self, graph: Graph) -> Sequence[object]:
        return self._listed(self.function(graph))

    @staticmethod
    def _listed(result: object) -> Sequence[object]:
        return result if isinstance(result, list | tuple) else [result]

    @staticmethod
    def graph_of(call: Call) -> Graph:
        # Axes and shapes are usually constants, and take another path through a runtime when not.
        variant, feed_all = divmod(call.variant, 2)
        arguments = {f"x{i}": argument for i, argument in enumerate(call.arguments) if argument}
        steering = {name for name, x in arguments.items() if x.steers and not x.declared}
        inputs = {
            name: replace(x, constant=True) if name in steering and not feed_all else x
            for name, x in arguments.items()
        }
        outputs = {f"y{i}": kind for i, kind in enumerate(call.outputs) if kind}
        node = Node(
            call.op,
            call.given,
            [f"x{i}" if argument else "" for i, argument in enumerate(call.arguments)],
            [f"y{i}" if kind else "" for i, kind in enumerate(call.outputs)],
            call.attributes,
            call.domain,
            call.since,
        )
        dtypes = {name: name_of(x.array.dtype) for name, x in inputs.items()} | outputs
        remark = "no constants" if steering and feed_all else ""
        return Graph(
            inputs, [node], dtypes, [*outputs], variant, remark, is_one_step=True, opset=call.opset
        )


class OnnxCaller(GraphCaller):
    """The setting `opset=N` exports at that opset only. Otherwise the case picks one."""

    def __init__(
        self,
        function: Callable[..., Any],
        accepts: Callable[[int], bool] = lambda _: True,
        *,
        takes_folder: bool = False,
    ) -> None:
        """If `takes_folder`, large weights stay in their file, whose folder is a third argument."""
        from tensorvet._onnx import export  # noqa: PLC0415

        super().__init__(function)
        self._onnx = export
        self._takes_folder = takes_folder
        accepted = list(filter(accepts, export.OPSETS))
        wanted = settings.get("opset")
        self.newest = max(accepted, default=0)
        self._opsets = [opset for opset in accepted if wanted in (None, str(opset))]
        if not self._opsets:
            raise ValueError(f"opset must be one that the runtime accepts: {sorted(accepted)}")

    def run_graph(self, graph: Graph) -> Sequence[object]:
        places = [x.place for x in graph.inputs.values() if x.place and self._takes_folder]
        folder = [str(Path(path).parent) for path, _ in places[:1]]
        return self._listed(self.function(*self.export(graph, external=bool(folder)), *folder))

    def export(self, graph: Graph, *, external: bool = False) -> tuple[bytes, dict[str, Array]]:
        """The model, and what it is fed."""
        is_sparse = (
            "sparse_value" in n.given and n.outputs[0] in graph.observe for n in graph.nodes
        )
        opset = self._opset_for(graph)
        require(not any(is_sparse), "a sparse constant is given as a sparse tensor")
        graph.remark = ", ".join(filter(None, [f"opset {opset}", graph.remark]))
        feeds = {name: x.array for name, x in graph.inputs.items() if not x.constant}
        return self._onnx.model_of(graph, opset, external=external), feeds

    def _opset_for(self, graph: Graph) -> int:
        if graph.opset and (
            "opset" not in settings or any(it.op == FOREIGN_STEP for it in graph.nodes)
        ):
            return graph.opset
        opsets = self._onnx.opsets_for(graph, self._opsets)
        subject = graph.nodes[0].op if graph.is_one_step else "graph"
        require(opsets, f"no usable opset can express this {subject}")
        if graph.is_one_step:
            # Stored cases have the lower variants, which must go on meaning the same opsets.
            usual = [
                it for it in opsets if it <= USUAL_EXPORT_OPSET and graph.variant < _LOWER_VARIANTS
            ]
            return (usual or opsets)[graph.variant % len(usual or opsets)]
        # Optimiser passes list the opsets that they know, and lag behind: the oldest meets the
        # most. A step alone must get the opset that its graph got, so the only other choice is the
        # newest.
        usual = [it for it in self._opsets if it <= USUAL_EXPORT_OPSET] or self._opsets
        variant, takes_oldest = divmod(graph.variant, 2)
        wanted = usual[-1 if takes_oldest else variant % len(usual)]
        return wanted if wanted in opsets else next((it for it in opsets if it in usual), opsets[0])
