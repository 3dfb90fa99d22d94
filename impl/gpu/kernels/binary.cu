#include "gpu/kernels/grid.cuh"

namespace tensorvet::cuda {
namespace {

// A divisor of 0 comes from the zeros past a tail, and -1 is the one whose quotient can overflow.
__device__ int64_t divide_integers(BinaryOp op, int64_t a, int64_t b) {
  const bool is_special = b == 0 || b == -1;
  if (op == BinaryOp::divide) return is_special ? negated(a) : a / b;
  const int64_t rest = is_special ? 0 : a % b;
  return op == BinaryOp::floored_mod && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
__device__ T apply_binary(BinaryOp op, T a, T b, T alpha) {
  switch (op) {
    case BinaryOp::add: return plus(a, b);
    case BinaryOp::subtract: return plus(a, negated(b));
    case BinaryOp::multiply: return times(a, b);
    case BinaryOp::max: return larger(a, b);
    case BinaryOp::min: return smaller(a, b);
    case BinaryOp::prelu: return a < 0 ? times(a, b) : a;
    case BinaryOp::equal: return a == b ? 1 : 0;
    case BinaryOp::differ: return a != b ? 1 : 0;
    case BinaryOp::less: return a < b ? 1 : 0;
    case BinaryOp::less_or_equal: return a <= b ? 1 : 0;
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    return divide_integers(op, a, b);
  } else {
    if (op == BinaryOp::divide) return a / b;
    if (op == BinaryOp::blend) return a * alpha + b * (1 - alpha);
    if (op != BinaryOp::power) return fmod(a, b);
    // Libraries differ on these two when the other operand is a signalling NaN.
    return a == 1 || b == 0 ? 1 : pow(a, b);
  }
}

template <class T>
__global__ void binary(BinaryOp op, TENSORVET_ARGUMENT View a, TENSORVET_ARGUMENT View b,
                       TENSORVET_ARGUMENT View out, T alpha) {
  for_each_span(out.count, [&](Span span) {
    const Pack<T> left = load<T>(a, span);
    const Pack<T> right = load<T>(b, span);
    store(out, span,
          pack_of<T>([&](int k) { return apply_binary(op, left.at[k], right.at[k], alpha); }));
  });
}

__device__ int64_t raised(int64_t base, double exponent) {
  constexpr double kExactInADouble = 0x1p53;
  if (base == 1) return 1;  // Libraries differ when the exponent is a signalling NaN.
  // CUDA's pow may fall just short of a whole result, as for 9^0.5, so whole roots are taken first.
  while (base > 1 && exponent > 0 && exponent != trunc(exponent)) {
    const int64_t root = llrint(sqrt(static_cast<double>(base)));
    if (times(root, root) != base) break;
    base = root;
    exponent *= 2;
  }
  if (exponent < 0 || exponent >= kExactInADouble || exponent != trunc(exponent)) {
    return to_integer(pow(static_cast<double>(base), exponent));
  }
  int64_t result = 1;
  for (int64_t bits = to_integer(exponent); bits != 0; bits >>= 1, base = times(base, base)) {
    if ((bits & 1) != 0) result = times(result, base);
  }
  return result;
}

// The exponent has a type of its own.
__global__ void integer_power(TENSORVET_ARGUMENT View base, TENSORVET_ARGUMENT View exponent,
                              TENSORVET_ARGUMENT View out) {
  for_each_item(out.count, [&](int64_t i) {
    store(out, i, raised(load<int64_t>(base, i), load<double>(exponent, i)));
  });
}

__global__ void where(TENSORVET_ARGUMENT View condition, TENSORVET_ARGUMENT View a,
                      TENSORVET_ARGUMENT View b, TENSORVET_ARGUMENT View out) {
  for_each_span(out.count, [&](Span span) {
    const Pack<Bits> holds = load_bits(condition, span);
    const Pack<Bits> then = load_bits(a, span);
    const Pack<Bits> otherwise = load_bits(b, span);
    store_bits(out, span, pack_of<Bits>([&](int k) {
                 return holds.at[k] != 0 ? then.at[k] : otherwise.at[k];
               }));
  });
}

}  // namespace

cudaError_t launch_binary(Launch launch, BinaryOp op, const View& a, const View& b, const View& out,
                          double alpha) {
  if (op == BinaryOp::power && launch.compute == Compute::int64)
    return launch_items(launch, integer_power, out.count, a, b, out);
  return with_number(launch, [&](auto zero) {
    using T = decltype(zero);
    return launch_spans(launch, binary<T>, out.count, op, a, b, out, static_cast<T>(alpha));
  });
}

cudaError_t launch_where(Launch launch, const View& condition, const View& a, const View& b,
                         const View& out) {
  return launch_spans(launch, where, out.count, condition, a, b, out);
}

}  // namespace tensorvet::cuda
