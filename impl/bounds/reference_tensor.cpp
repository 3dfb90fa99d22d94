#include "bounds/reference_tensor.hpp"

#include <algorithm>
#include <cmath>

#include "base/memory.hpp"

namespace tensorvet {
namespace {

template <class Range, class Convert>
auto converted(const Range& items, Convert convert) {
  std::vector<decltype(convert(items[0]))> result;
  make_room(result, items.size());
  std::ranges::transform(items, result.begin(), convert);
  return result;
}

}  // namespace

std::vector<int64_t> ReferenceTensor::integers() const {
  return converted(as<Signed>(), [](Signed element) { return element.value; });
}

std::vector<Bounded> ReferenceTensor::reals() const {
  if (is_float(dtype)) return as<Bounded>();
  const auto as_real = [](auto x) {
    const auto value = static_cast<double>(x.value);
    return Bounded{value, (std::abs(value) >= 0x1p53 ? kFloat64.ulp(value) : 0) + x.radius,
                   x.certainty};
  };
  return is_signed_integer(dtype) ? converted(as<Signed>(), as_real)
                                  : converted(as<Unsigned>(), as_real);
}

Elements ReferenceTensor::take(std::span<const int64_t> positions) const {
  return std::visit(
      [&](const auto& all) -> Elements {
        return converted(positions, [&](int64_t position) { return all[position]; });
      },
      elements);
}

Certainty ReferenceTensor::least_certainty() const {
  const bool is_whole = !is_float(dtype);
  Certainty least = Certainty::specified;
  std::visit(
      [&](const auto& all) {
        for (const auto& each : all)
          least = loosest(least,
                          is_whole && each.radius > 0 ? Certainty::undetermined : each.certainty);
      },
      elements);
  return least;
}

std::optional<ReferenceTensor> ReferenceTensor::with_inexact_integers_doubted() const {
  if (is_float(dtype) || least_certainty() != Certainty::undetermined) return std::nullopt;
  ReferenceTensor doubted = *this;
  std::visit(
      [](auto& all) {
        for (auto& each : all) {
          if (each.radius > 0) each.certainty = Certainty::undetermined;
        }
      },
      doubted.elements);
  return doubted;
}

void ReferenceTensor::loosen(Certainty certainty) {
  std::visit(
      [&](auto& all) {
        for (auto& each : all) each.certainty = loosest(each.certainty, certainty);
      },
      elements);
}

void ReferenceTensor::doubt_conventions() {
  std::visit(
      [](auto& all) {
        for (auto& each : all) {
          if (each.certainty == Certainty::conventional) each.certainty = Certainty::undetermined;
        }
      },
      elements);
}

void ReferenceTensor::doubt_special_values() {
  if (!is_float(dtype)) return;
  for (Bounded& x : std::get<std::vector<Bounded>>(elements)) {
    x.sign_of_zero = Certainty::undetermined;
    if (!std::isfinite(x.value)) x.certainty = Certainty::undetermined;
  }
}

ReferenceTensor to_reference(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  const auto with = [&](auto convert) {
    return ReferenceTensor{dtype, tensor.dims(), converted(tensor.bits(), convert)};
  };
  if (is_float(dtype)) {
    // The usual case, with a format that the compiler can see.
    if (dtype == DType::float32)
      return with([](uint64_t bits) { return Bounded::exactly(kFloat32.decode(bits)); });
    const FloatFormat format = float_format(dtype);
    return with([&](uint64_t bits) { return Bounded::exactly(format.decode(bits)); });
  }
  if (is_signed_integer(dtype)) {
    return with([&](uint64_t bits) { return Signed{signed_value(dtype, bits)}; });
  }
  return with([&](uint64_t bits) { return Unsigned{unsigned_value(dtype, bits)}; });
}

std::vector<uint64_t> rounded_bits(const ReferenceTensor& tensor) {
  const DType dtype = tensor.dtype;
  if (is_float(dtype)) {
    const FloatFormat format = float_format(dtype);
    return converted(tensor.as<Bounded>(),
                     [&](const Bounded& x) { return format.encode(x.value); });
  }
  const auto bits_of = [&](auto x) { return truncate_bits(dtype, static_cast<uint64_t>(x.value)); };
  return is_signed_integer(dtype) ? converted(tensor.as<Signed>(), bits_of)
                                  : converted(tensor.as<Unsigned>(), bits_of);
}

Tensor rounded(const ReferenceTensor& tensor) {
  return Tensor::from_bits(tensor.dtype, tensor.dims, rounded_bits(tensor));
}

}  // namespace tensorvet
