"""What an adapter has bound, and what a bound function is given."""

import itertools
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tensorvet._dtypes import Array

# As the operator of a binding: each one that the harness knows.
EVERY_OPERATOR = "*"

CONTRIB_DOMAIN = "com.microsoft"  # The names of ONNX Runtime's own operators begin with it.
DEFAULT_OPSET = 24  # kDefaultOpset in impl/ops/core/limits.hpp.

FOREIGN_STEP = "OnnxNode"  # kForeignStep in impl/ir/step.hpp.

# The two kernels that a solution is. Each is named for its source.
TASK_SHAPE, OTHER_SHAPES = "task_shape", "other_shapes"
# With this attribute, such a call runs the task's own model in the solution's place.
BY_THE_TASK = "by_the_task"

_MAX_MULTIPLE = 65536


@dataclass(frozen=True)
class Arithmetic:
    accumulate: str = "float32"
    ulps: float = 0
    flush_to_zero: bool = False
    tf32: bool = False
    has_free_ties: bool = False
    fast_math: bool = False


@dataclass(frozen=True, kw_only=True)
class Domain:
    """The calls that a function takes. Cases are drawn inside it.

    Attributes:
        ranks: Of the first input: one rank, or a range of them.
        multiple_of: What its extents are multiples of: one number, or one for each axis named.
        contiguous: No input is strided.
        empty: An input may have no elements.
        broadcast: The inputs of an elementwise operator may differ in shape.
        attributes: For an attribute, the values that it may have.
        opset: The newest whose additions to the operator it takes.
    """

    ranks: int | range | None = None
    multiple_of: int | Mapping[int, int] = 1
    contiguous: bool = False
    empty: bool = True
    broadcast: bool = True
    attributes: Mapping[str, Sequence[object]] = field(default_factory=dict)
    opset: int = DEFAULT_OPSET

    def __post_init__(self) -> None:
        if not isinstance(self.opset, int) or not 0 < self.opset < 2**31:
            raise ValueError(f"opset is {self.opset!r}, not the number of one")
        ranks = self.rank_range()
        if not isinstance(ranks, range) or not ranks or ranks.step != 1 or ranks.start < 0:
            raise ValueError(f"ranks is {self.ranks!r}, not a rank or a range such as range(1, 4)")
        given = self.multiple_of
        multiples = given.values() if isinstance(given, Mapping) else [given]
        if not all(isinstance(each, int) and 1 <= each <= _MAX_MULTIPLE for each in multiples):
            raise ValueError(f"multiple_of is {given!r}; each must be 1 to {_MAX_MULTIPLE}")
        for name, values in self.attributes.items():
            if not isinstance(values, list | tuple) or not values:
                raise ValueError(f"the attribute {name} needs a list of values, not {values!r}")

    def rank_range(self) -> range:
        if isinstance(self.ranks, int):
            return range(self.ranks, self.ranks + 1)
        return range(2**63 - 1) if self.ranks is None else self.ranks


@dataclass
class Sparse:
    """A row-sparse array has one index array, its rows. A csr one has indptr, then indices."""

    storage: str
    shape: tuple[int, ...]
    values: Array
    indices: list[Array]


@dataclass
class Argument:
    array: Any  # A NumPy array, unless the binding asks for another kind.
    steers: bool  # Its values decide the output's shape.
    declared: bool = False  # Inference is told less than its whole shape and values.
    extents: list[int | None] | None = None  # What it is told then. None is an unknown rank.
    constant: bool = False
    place: tuple[str, int] | None = None  # The file and the offset, of a model's large weight.


@dataclass
class Call:
    """One step of a case."""

    op: str
    dtype: str
    arguments: list[Argument | None]  # None for an omitted optional input.
    given: dict[str, Any]  # The attributes that the case spells out.
    attributes: dict[str, Any]  # With the defaults filled in.
    changed: list[str]  # The attributes that differ from their defaults.
    outputs: list[str | None]  # Their dtypes. None for an optional one that is not asked for.
    variant: int  # Any number; it may steer how the step runs, and never the answer.
    remark: str = ""  # For the function to say how it took the variant.
    heads: list[Any] = field(default_factory=list)  # For each output, in a backward pass.
    wanted: tuple[bool, ...] = ()  # Likewise, for each input.
    is_fused: bool = False
    opset: int = 0  # Of the model that it was cut from, if any.
    domain: str = ""  # As in Node, as is the next.
    since: int = 0
    extents: Mapping[str, int] = field(default_factory=dict)  # Of a fused call.
    kept: dict[str, Any] = field(default_factory=dict)  # Shared by the calls of a sequence.


@dataclass
class Node:
    op: str
    given: dict[str, Any]  # The attributes that the case spells out.
    inputs: list[str]  # An empty name is an omitted input or output.
    outputs: list[str]
    attributes: dict[str, Any] = field(default_factory=dict)  # With the defaults filled in.
    domain: str = ""  # Empty for ONNX's own.
    since: int = 0  # The first opset that has its meaning, where ONNX's schemas do not show that.


@dataclass
class Subgraph:
    """A branch or a body, as an attribute. It may read the values around it by name."""

    inputs: dict[str, tuple[str | None, int | None]]  # With the dtype and the rank, if known.
    nodes: list[Node]
    outputs: list[str]
    constants: dict[str, Array]


@dataclass
class Graph:
    """A whole case, for a backend that builds one program of it."""

    inputs: dict[str, Argument]
    nodes: list[Node]
    dtypes: dict[str, str]  # Of every value.
    observe: list[str]
    variant: int
    remark: str = ""
    is_one_step: bool = False  # It stands for a case of one operator.
    opset: int = 0  # Of the model that it was cut from, if any.


@dataclass(frozen=True)
class Binding:
    op: str
    dtypes: tuple[str, ...]
    run: Callable[[Call], Sequence[object]]
    arithmetic: Arithmetic = Arithmetic()
    inplace: Mapping[int, int] = field(default_factory=dict)
    domain: Domain = field(default_factory=Domain)
    tensors: str = "numpy"
    spec: str = ""  # Of a fused kernel, whose name is `op`.
    no_gradient: tuple[int, ...] = ()  # Of a backward pass: the inputs whose gradient it lacks.
    source: str = "spec"  # OperatorSupport::Source in impl/ops/core/limits.hpp.
    trace: Callable[[dict[str, Any]], dict[str, Any]] | None = None  # Answers a TraceRequest.
    scratch: Container[str] = ()  # The inputs that it may write, though no result is in them.
    takes_giants: bool = False
    same_bits: tuple[str, ...] = ()

    @property
    def is_of_a_task(self) -> bool:
        return self.source in (TASK_SHAPE, OTHER_SHAPES)

    def targets_in(self, step: Any) -> dict[int, str]:
        """For a result, the input that it is written over. The harness has seen to its room."""
        traced = {step.outputs.index(name): target for name, target in step.in_place.items()}
        declared = {result: step.arguments()[at] for result, at in self.inplace.items()}
        return traced if self.trace else declared

    def written_by(self, step: Any) -> set[str]:
        scratch = {name for name in step.arguments() if name.partition("@")[0] in self.scratch}
        return scratch | {*self.targets_in(step).values()}

    def backward(self, **changes: Any) -> "Binding":
        """A gradient adds up over a batch, so no promise about rows holds for it."""
        return replace(
            self, same_bits=tuple(it for it in self.same_bits if it != "rows"), **changes
        )

    def covers(self, op: str, dtype: str) -> bool:
        return (
            self.op in (op, EVERY_OPERATOR, f"{op.rpartition('.')[0]}.*") and dtype in self.dtypes
        )


@dataclass(frozen=True)
class Hook:
    """For one of the steps that are not operators."""

    step: str
    dtypes: tuple[str, ...]
    function: Callable[..., Any]
    parameters: frozenset[str]  # Those that it takes by keyword.
    takes_any: bool
    limits: Mapping[str, Sequence[object]]  # For an attribute, its values. With none, any.
    takes_others: bool  # Cases may have attributes that are neither parameters nor limited.

    def keywords(self, attributes: Mapping[str, Any], **extras: object) -> dict[str, Any]:
        taken = {k: v for k, v in attributes.items() if self.takes_any or k in self.parameters}
        return taken | {name: value for name, value in extras.items() if name in self.parameters}


class Settings(Mapping[str, str]):
    """The --set values. Those that an adapter never reads are refused, as likely typos."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._read: set[str] = set()

    def __getitem__(self, key: str) -> str:
        self._read.add(key)
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def _assign(self, pairs: Sequence[str]) -> None:
        self._values = dict(pair.split("=", 1) for pair in pairs)

    def _unread(self) -> list[str]:
        return sorted(self._values.keys() - self._read)


@dataclass
class Adapter:
    """All that has been bound."""

    operators: list[Binding] = field(default_factory=list)
    gradients: list[Binding] = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)
    # By name: "optimizer" or "loader", and the function that makes one.
    objects: dict[str, tuple[str, Callable[..., Any]]] = field(default_factory=dict)
    run_graph: Callable[[Graph], Sequence[object]] | None = None
    graph_caller: object = None  # The GraphCaller that it belongs to, if any.
    takes_onnx: bool = False  # So a graph may have nodes that the reference lacks.
    slowness: float = 1  # Multiplies the time that a case may take.
    only: str = ""  # The one function to bind, for tensorvet.check.
    call: Call | None = None  # The one that is running.

    def why_unusable(self) -> str:
        """Found out only in a worker, so that a test file may bind an operator many times."""
        if not (self.operators or self.gradients or self.hooks):
            if self.only:
                return f'does not bind {self.only}; put @tensorvet.op("NAME") above its def'
            return 'binds no operator; decorate a function with @tensorvet.op("NAME")'
        for bindings in self.operators, self.gradients:
            for first, second in itertools.combinations(bindings, 2):
                shared = [name for name in second.dtypes if name in first.dtypes]
                if first.op == second.op and shared:
                    return f"is ambiguous: {first.op} is bound twice for {', '.join(shared)}"
        steps = [hook.step for hook in self.hooks]
        twice = [step for step in steps if steps.count(step) > 1]
        return f"is ambiguous: {twice[0]} is hooked twice" if twice else ""

    def binding_for(self, op: str, dtype: str, *, backward: bool = False) -> Binding:
        bindings = self.gradients if backward else self.operators
        able = [b for b in bindings if b.covers(op, dtype)]
        return max(able, key=lambda binding: bool(binding.spec))

    def hook_for(self, step: str) -> Hook:
        return next(hook for hook in self.hooks if hook.step == step)


settings = Settings()
adapter = Adapter()


def flag(key: str, *, default: bool) -> bool:
    value = settings.get(key, str(default)).lower()
    if value not in ("true", "false", "1", "0"):
        raise ValueError(f"{key} is true or false, not {settings[key]!r}")
    return value in ("true", "1")
