"""operators.cu, as `load` builds it. A kernel whose name begins with `wrong` has a fault."""

import functools
from pathlib import Path

import torch
from torch.utils.cpp_extension import load

import tensorvet

extension = load("vetted", [Path(__file__).with_name("operators.cu")], extra_cuda_cflags=["-O2"])
against = functools.partial(tensorvet.against, tensors="torch:cuda")


@against(lambda x: x * 2, dtypes=["float32", "float64", "float16", "bfloat16"])
def scale(x):
    return extension.scale(x, factor=2.0)


@against(lambda x: x * 2)
def as_an_operator(x):
    return torch.ops.vetted.scale(x.cpu().to("cuda"))


def centred(x):
    return 3 * (x - x.mean(1, keepdim=True)).t().flatten(), x.amax(1)


@against(centred, shapes={"x": "[m, n] moderate"}, extents=dict.fromkeys("mn", range(1, 70)))
def centre(x):
    return extension.centre(x, None)


def aside(work, x):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y = work(x)
    torch.cuda.current_stream().wait_stream(side)
    return y


@against(lambda x: x * 2)
def on_the_current_stream(x):
    return aside(lambda x: extension.scale(x + 0, 2), x)


# Its kernel names no stream.
@against(centred, shapes={"x": "[m, n] moderate"}, extents=dict.fromkeys("mn", range(1, 9)))
def wrong_stream(x):
    return aside(lambda x: extension.centre(x, None), x)


@against(lambda x: x * 2)
def wrong_tail(x):
    return extension.scale(x, 2, lost=1)


@against(lambda x: x * 2, shapes={"x": ["n"]})
def wrong_rank(x):
    return extension.centre(x, None)


@against(lambda x: x * 2)
def wrong_device(x):
    return extension.scale(x.cpu(), 2)


@against(lambda x: x * 2, shapes={"x": ["n"]}, extents={"n": range(1, 9)})
def wrong_host_read(x):
    extension.first(x)
    return x * 2
