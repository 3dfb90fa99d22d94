#include "judge/diagnosis.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "judge/compare.hpp"
#include "judge/judge.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

constexpr DTypeSet kWide{DType::float64, DType::int64, DType::uint64};

DType narrower(DType dtype) {
  return is_float(dtype) ? DType::float32 : is_signed_integer(dtype) ? DType::int32 : DType::uint32;
}

// How an integer that is too large may be brought into 32 bits.
enum class Overflow : uint8_t { wraps, saturates };

Tensor narrowed(const Tensor& tensor, DType dtype, Overflow overflow) {
  if (is_float(dtype)) return Tensor::from_reals(dtype, tensor.dims(), tensor.reals());
  std::vector<uint64_t> bits = tensor.bits();
  for (uint64_t& each : bits) {
    const double value = real_value(tensor.dtype(), each);
    if (overflow == Overflow::saturates && value > static_cast<double>(highest_integer(dtype)))
      each = highest_integer(dtype);
    if (overflow == Overflow::saturates && value < static_cast<double>(lowest_integer(dtype)))
      each = lowest_integer(dtype);
    each = truncate_bits(dtype, each);
  }
  return Tensor::from_bits(dtype, tensor.dims(), bits);
}

bool has_the_same_values(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(a.reals(), b.reals(), [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  });
}

// Whether the values are what the case gives once its inputs of this dtype have 32 bits.
bool is_narrowed_result(Case the_case, DType wide, DType narrow, Overflow overflow,
                        const std::vector<Value>& values) {
  the_case.steps.front().in_place.clear();
  for_each_use(the_case, [&](const Input& input, const Operand& operand) {
    if (input.tensor.dtype() == wide &&
        (operand.role == Operand::Role::data || operand.role == Operand::Role::parameter))
      the_case.inputs[&input - the_case.inputs.data()].tensor =
          narrowed(input.tensor, narrow, overflow);
  });
  const Expected expected = expect(the_case);
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto* given = std::get_if<Tensor>(&values[i]);
    if (given == nullptr || given->dims() != expected[i].dims) return false;
    const Tensor actual = given->dtype() == expected[i].dtype
                              ? *given
                              : narrowed(*given, expected[i].dtype, Overflow::wraps);
    if (!has_the_same_values(actual, *given)) return false;
    const Comparison comparison = compare_elements(expected[i], actual);
    if (comparison.is_wrong() || comparison.undetermined > 0) return false;
    // An overflow in 32 bits admits any answer by convention, which would prove nothing.
    if (comparison.worst == Difference::conventional) return false;
  }
  return true;
}

// Whether the values are right, but that those beyond float32's range stop at its ends.
bool is_clamped_to_float32(const Expected& expected, const std::vector<Value>& values) {
  bool is_any_clamped = false;
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto* given = std::get_if<Tensor>(&values[i]);
    if (given == nullptr || given->dims() != expected[i].dims ||
        given->dtype() != expected[i].dtype)
      return false;
    Tensor mended = *given;
    if (expected[i].dtype == DType::float64) {
      Reals reals = given->reals();
      for (size_t at = 0; at < reals.size(); ++at) {
        const double right = expected[i].as<Bounded>()[at].value;
        if (std::abs(right) > FLT_MAX && reals[at] == std::copysign(FLT_MAX, right)) {
          reals[at] = right;
          is_any_clamped = true;
        }
      }
      mended = Tensor::from_reals(DType::float64, given->dims(), reals);
    }
    if (compare_elements(expected[i], mended).is_wrong()) return false;
  }
  return is_any_clamped;
}

}  // namespace

const Diagnosis* find_diagnosis(std::string_view key) {
  for (const Diagnosis* it :
       {&kFlushesToZero, &kUsesTf32, &kNarrowAccumulator, &kNarrowsFloats, &kNarrowsIntegers}) {
    if (it->key == key) return it;
  }
  return nullptr;
}

void diagnose_narrowing(const Case& the_case, Backend& backend, Failure& failure) {
  const std::vector<DType> wide = (dtypes_of(the_case) & kWide).members();
  if ((failure.kind != Kind::value && failure.kind != Kind::accuracy) || wide.size() != 1 ||
      the_case.steps.size() != 1 || operator_of(the_case.steps.front()) == nullptr)
    return;
  const std::vector<Value> values = backend.run(the_case).values;
  if (values.empty()) return;
  try {
    if (is_float(wide[0]) && is_clamped_to_float32(expect(the_case), values))
      failure.diagnosis = kNarrowsFloats.key;
  } catch (const Error&) {
    return;  // It is too large to evaluate whole.
  }
  for (const Overflow overflow : {Overflow::wraps, Overflow::saturates}) {
    try {
      if (is_narrowed_result(the_case, wide[0], narrower(wide[0]), overflow, values))
        failure.diagnosis = (is_float(wide[0]) ? kNarrowsFloats : kNarrowsIntegers).key;
    } catch (const Error&) {
      continue;  // The operator does not take that dtype, or those values.
    }
  }
}

}  // namespace tensorvet
