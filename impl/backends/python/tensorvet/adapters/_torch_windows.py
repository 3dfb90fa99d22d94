"""PyTorch's convolutions, pools, samplers and transforms."""

from typing import Any

from tensorvet._dtypes import name_of_code
from tensorvet._errors import require
from tensorvet._registry import Domain
from tensorvet._reproducers.code import Code
from tensorvet.adapters import _shapes
from tensorvet.adapters._dialect import FLOATS, Dialect, Value, constant
from tensorvet.adapters._numpy_like import Mappings
from tensorvet.adapters._torch_operators import TORCH, F

_EXPLICIT_PADDING = Domain(ranks=range(3, 6), attributes={"auto_pad": ["NOTSET"]})


def _window(how: dict[str, Any]) -> dict[str, Any]:
    padding = _shapes.even_padding(how)
    return {"stride": how["strides"], "padding": padding, "dilation": how["dilations"]}


def _conv(x: Value, w: Value, b: Value | None, **how: Any) -> Code:
    function: Code = getattr(F, f"conv{x.ndim - 2}d")
    return function(x, w, b, groups=how["group"], **_window(how))


def _conv_transpose(x: Value, w: Value, b: Value | None, **how: Any) -> Code:
    require("output_shape" not in how, "it has no output_shape")
    function: Code = getattr(F, f"conv_transpose{x.ndim - 2}d")
    return function(
        x, w, b, groups=how["group"], output_padding=how["output_padding"], **_window(how)
    )


def _max_pool(x: Value, **how: Any) -> Code:
    function: Code = getattr(F, f"max_pool{x.ndim - 2}d")
    return function(x, how["kernel_shape"], ceil_mode=bool(how["ceil_mode"]), **_window(how))


def _average_pool(x: Value, **how: Any) -> Code:
    window = _window(how)
    require(max(window.pop("dilation")) == 1, "its average has no dilation")
    window |= {name: bool(how[name]) for name in ("ceil_mode", "count_include_pad")}
    function: Code = getattr(F, f"avg_pool{x.ndim - 2}d")
    return function(x, how["kernel_shape"], **window)


def _lp_pool(x: Value, **how: Any) -> Code:
    require(not any(how["pads"]) and max(how["dilations"]) == 1, "it has no padding or dilation")
    require(how["p"] % 2 == 0, "it takes no magnitudes")
    function: Code = getattr(F, f"lp_pool{x.ndim - 2}d")
    kernel, strides = (it[0] if x.ndim == 3 else it for it in (how["kernel_shape"], how["strides"]))
    return function(x, how["p"], kernel, strides, bool(how["ceil_mode"]))


def _fold(x: Value, image: Value, block: Value, **how: Any) -> Code:
    require(image.shape == (2,), "it folds two axes")
    window = _window({"pads": [0] * 4, "strides": [1, 1], "dilations": [1, 1]} | how)
    return F.fold(x, constant(image), constant(block), **window)


def _grid_sample(
    x: Value, grid: Value, *, mode: str, padding_mode: str, align_corners: int
) -> Code:
    require(x.dtype == grid.dtype, "it takes operands of one dtype")
    require(mode != "cubic" or x.ndim == 4, "it samples two axes in cubic mode")
    named = {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode)
    return F.grid_sample(x, grid, named, padding_mode, bool(align_corners))


def _affine_grid(theta: Value, size: Value, *, align_corners: int) -> Code:
    extents = constant(size)
    require(not align_corners or 1 not in extents[2:], "it puts a lone point in the middle")
    return F.affine_grid(theta, extents, bool(align_corners))


def _interpolate(
    x: Value, _roi: Value | None, _scales: Value | None, sizes: Value | None, **how: Any
) -> Code:
    extents = dict(
        zip([a % x.ndim for a in how.get("axes", range(x.ndim))], constant(sizes, []), strict=False)
    )
    to = [extents.get(axis, n) for axis, n in enumerate(x.shape)]
    require(extents and to[:2] == [*x.shape[:2]], "it gets sizes, of the axes after the second")
    positions = how["coordinate_transformation_mode"]
    if how["mode"] == "nearest":
        require(positions == "asymmetric" and how["nearest_mode"] == "floor", "it rounds down")
        return F.interpolate(x, to[2:])
    require(positions != "asymmetric", "it interpolates between centres or corners")
    require(how["mode"] == "linear" or x.ndim == 4, "it resizes two axes in cubic mode")
    mode = ("", "bi", "tri")[x.ndim - 3] + how["mode"]
    return F.interpolate(x, to[2:], mode=mode, align_corners=positions == "align_corners")


def _dft(x: Value, length: Value | None, axis: Value | None, **how: int) -> Code:
    result = _shapes.fourier(TORCH.fft, x, length, axis, **how)
    if how["inverse"] and how["onesided"]:
        return result.unsqueeze(-1)
    return TORCH.view_as_real(result.resolve_conj())


def _stft(
    x: Value, step: Value, window: Value | None, length: Value | None, *, onesided: int
) -> Code:
    require(x.shape[-1] == 1, "it gets a real signal")
    frame = constant(length) if window is None else window.shape[0]
    how = {"window": window, "center": False, "onesided": bool(onesided), "return_complex": True}
    return TORCH.view_as_real(TORCH.stft(x.squeeze(-1), frame, constant(step), **how).mT)


def _taper(function: Code) -> Any:
    def mapping(size: Value, *, output_datatype: int, periodic: int) -> Code:
        kind = name_of_code(output_datatype)
        require(
            kind in FLOATS and constant(size) != 1, "its windows are floats, and a lone point is 1"
        )
        return function(constant(size), bool(periodic), dtype=getattr(TORCH, kind))

    return mapping


_RESIZING = Domain(
    ranks=range(3, 6),
    attributes={
        "antialias": [0],
        "coordinate_transformation_mode": ["half_pixel", "align_corners", "asymmetric"],
        "cubic_coeff_a": [-0.75],
        "exclude_outside": [0],
        "keep_aspect_ratio_policy": ["stretch"],
    },
)
_POOLS: Mappings = {"MaxPool": _max_pool, "AveragePool": _average_pool, "LpPool": _lp_pool}
_SAMPLERS: Mappings = {"AffineGrid": _affine_grid, "Col2Im": _fold}
_TAPERS: Mappings = {
    "HannWindow": _taper(TORCH.hann_window),
    "BlackmanWindow": _taper(TORCH.blackman_window),
}


def bind(dialect: Dialect, *, on_gpu: bool) -> None:
    dialect.bind(_POOLS, FLOATS, _EXPLICIT_PADDING, gradients=True)
    # It documents that cuDNN's convolutions use TF32 by default.
    convolutions: Mappings = {"Conv": _conv, "ConvTranspose": _conv_transpose}
    dialect.bind(convolutions, FLOATS, _EXPLICIT_PADDING, gradients=True, tf32=on_gpu)
    dialect.bind(_SAMPLERS, FLOATS, gradients=True)
    dialect.bind({"GridSample": _grid_sample}, FLOATS, Domain(ranks=range(4, 6)), gradients=True)
    dialect.bind({"Resize": _interpolate}, FLOATS, _RESIZING, gradients=True)
    dialect.bind({"DFT": _dft, "STFT": _stft}, ("float32", "float64"), gradients=True)
    dialect.bind(_TAPERS, ("int32", "int64"))
