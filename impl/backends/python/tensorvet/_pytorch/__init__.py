"""Kernels that take torch's tensors. Only `modes` and `autotuning` import torch as they load."""
