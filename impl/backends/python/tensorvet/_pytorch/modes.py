"""What the tracer and cuda-host share of torch's dispatcher."""

from torch.utils._python_dispatch import TorchDispatchMode


class OperatorMode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Or its first operator would import torch.compile, which takes seconds."""
        return False
