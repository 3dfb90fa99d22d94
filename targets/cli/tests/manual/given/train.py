import torch
import triton
import triton.language as tl


@triton.jit
def fill(x):
    tl.store(x + tl.arange(0, 4), 1.0)


def test_fill():
    x = torch.empty(4, device="cuda")
    fill[(1,)](x)
    assert x.sum() == 4


if __name__ == "__main__":
    test_fill()
