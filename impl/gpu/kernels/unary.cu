#include "gpu/kernels/grid.cuh"

namespace tensorvet::cuda {
namespace {

// Neither branch can overflow.
template <class T>
__device__ T logistic(T x) {
  const T small = exp(-fabs(x));
  return (x < 0 ? small : T{1}) / (1 + small);
}

template <class T>
__device__ T within_unit(T x) {
  return larger(smaller(x, T{1}), T{0});
}

template <class T>
__device__ T apply_real(UnaryOp op, T x, T alpha, T beta) {
  switch (op) {
    case UnaryOp::ceil: return ceil(x);
    case UnaryOp::floor: return floor(x);
    case UnaryOp::round: return rint(x);
    case UnaryOp::reciprocal: return 1 / x;
    case UnaryOp::sqrt: return sqrt(x);
    case UnaryOp::exp: return exp(x);
    case UnaryOp::log: return log(x);
    case UnaryOp::sin: return sin(x);
    case UnaryOp::cos: return cos(x);
    case UnaryOp::tanh: return tanh(x);
    case UnaryOp::erf: return erf(x);
    case UnaryOp::is_nan: return isnan(x) ? 1 : 0;
    case UnaryOp::is_inf: return !isinf(x) ? 0 : x < 0 ? alpha : beta;
    case UnaryOp::leaky_relu: return x < 0 ? alpha * x : x;
    case UnaryOp::elu: return x < 0 ? alpha * expm1(x) : x;
    case UnaryOp::sigmoid: return logistic(x);
    case UnaryOp::hard_sigmoid: return within_unit(alpha * x + beta);
    case UnaryOp::hard_swish: return x * within_unit(x / 6 + T{0.5});
    case UnaryOp::softplus: return larger(x, T{0}) + log1p(exp(-fabs(x)));
    case UnaryOp::gelu: return x * (erfc(x * static_cast<T>(-M_SQRT1_2)) / 2);
    case UnaryOp::gelu_by_tanh:
      return x * logistic(static_cast<T>(M_SQRT2 * M_2_SQRTPI) *
                          (x + static_cast<T>(0.044715) * x * x * x));
    case UnaryOp::divide_by_alpha: return x / alpha;
    default: return 1 / sqrt(x + alpha);
  }
}

template <class T>
__device__ T apply_unary(UnaryOp op, T x, T alpha, T beta) {
  if (op == UnaryOp::abs) return magnitude(x);
  if (op == UnaryOp::neg) return negated(x);
  if (op == UnaryOp::relu) return larger(x, T{0});
  if (op == UnaryOp::sign) return x > 0 ? 1 : x < 0 ? -1 : x;
  if constexpr (std::is_integral_v<T>) {
    return x == 0 ? 1 : 0;
  } else {
    return apply_real(op, x, alpha, beta);
  }
}

template <class T>
__global__ void unary(UnaryOp op, TENSORVET_ARGUMENT View x, TENSORVET_ARGUMENT View out, T alpha,
                      T beta) {
  for_each_span(out.count, [&](Span span) {
    const Pack<T> pack = load<T>(x, span);
    store(out, span, pack_of<T>([&](int k) { return apply_unary(op, pack.at[k], alpha, beta); }));
  });
}

}  // namespace

cudaError_t launch_unary(Launch launch, UnaryOp op, const View& x, const View& out, double alpha,
                         double beta) {
  return with_number(launch, [&](auto zero) {
    using T = decltype(zero);
    return launch_spans(launch, unary<T>, out.count, op, x, out, static_cast<T>(alpha),
                        static_cast<T>(beta));
  });
}

}  // namespace tensorvet::cuda
