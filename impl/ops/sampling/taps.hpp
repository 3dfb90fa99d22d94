#pragma once

#include "ops/core/body.hpp"

// Reading a tensor between its elements, at coordinates that are data. Each weight is a continuous
// function of its coordinate, so the bound holds on whichever side of an element a runtime lands.

namespace tensorvet {

// The most by which interpolating weights let a runtime's partial sums exceed the largest element.
inline constexpr double kMostOvershoot = 4;

enum class Interpolation : uint8_t { nearest, linear, cubic };

// What lies outside. A mirror stands at the outer edge of the last element, or at its centre.
enum class Outside : uint8_t { zeros, border, mirror_at_edge, mirror_at_centre };

// `x` is [samples, channels, ...], and each of its further axes has coordinates of [samples,
// points]. The result is [samples, channels, points].
Term sampled_at(Term x, const std::vector<Term>& coordinates, Interpolation interpolation,
                Outside outside);

namespace ops {

// A step of that formula, which is no operator of ONNX.
Operator nearby();

}  // namespace ops
}  // namespace tensorvet
