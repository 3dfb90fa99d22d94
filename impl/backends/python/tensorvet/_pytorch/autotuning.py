"""What a worker changes in Triton, on a GPU and on cuda-host alike."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from tensorvet._patience import taking_long
from tensorvet._registry import adapter


def run_once(launch: Callable[[], object], *, quantiles: Sequence[float], **_: object) -> Any:
    """In place of a benchmark. A kernel that is not safe to run twice then shows it."""
    launch()
    return [0.0] * len(quantiles)


def _choose_by_the_variant() -> None:
    """Any configuration may be the fastest on some GPU, so the cases take them in turn."""
    run, prune, bench = Autotuner.run, Autotuner.prune_configs, Autotuner._bench

    @functools.wraps(run)
    def run_afresh(self: Any, *arguments: Any, **keywords: Any) -> Any:
        # Within a case it keeps its choice for each key, and another key gets the next one.
        tuned = adapter.call.kept.setdefault("tuned", []) if adapter.call else []
        if self not in tuned:
            tuned.append(self)
            self.cache.clear()
        self.cache_results, self.do_bench, self.has_chosen = False, run_once, False
        result = run(self, *arguments, **keywords)
        if adapter.call and len(self.configs) > 1:
            options = {**self.best_config.kwargs, "num_warps": self.best_config.num_warps}
            chosen = ", ".join(f"{name}={value}" for name, value in options.items())
            adapter.call.remark = f"{self.base_fn.__name__} was tuned to {chosen}"
        return result

    def rotated(self: Any, keywords: dict[str, Any]) -> Any:
        configs = [*prune(self, keywords)]
        turn = adapter.call.variant + len(self.cache) if adapter.call else 0
        first = turn % max(len(configs), 1)
        return configs[first:] + configs[:first]

    def bench_until_one_fits(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if self.has_chosen:
            return [math.inf] * 3
        times = bench(self, *arguments, **keywords)
        self.has_chosen = times[0] < math.inf
        return times

    Autotuner.run, Autotuner.prune_configs = run_afresh, rotated
    Autotuner._bench = bench_until_one_fits


def install() -> None:
    _choose_by_the_variant()
    JITFunction._do_compile = taking_long()(JITFunction._do_compile)
