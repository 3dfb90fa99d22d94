#include "gpu/bindings/bindings.hpp"

namespace tensorvet::cuda {
namespace {

View spread_input(const OperatorCall& call, size_t input) {
  return view_of(broadcast_to(call.input(input), call.output().dims()));
}

void map_with(const Queue& queue, const OperatorCall& call, UnaryOp op, double alpha = 0,
              double beta = 0) {
  const Tensor& x = call.input(0);
  check(launch_unary(queue.in(working_dtype({x.dtype()})), op, view_of(x), view_of(call.output()),
                     alpha, beta));
}

template <UnaryOp kOp>
void run_unary(const Queue& queue, const OperatorCall& call) {
  const auto given = [&](std::string_view name) {
    return call.attributes.has(name) ? float_attribute(call, name) : 0;
  };
  map_with(queue, call, kOp, given("alpha"), given("beta"));
}

void run_gelu(const Queue& queue, const OperatorCall& call) {
  map_with(queue, call,
           call.attributes.get<std::string>("approximate") == "tanh" ? UnaryOp::gelu_by_tanh
                                                                     : UnaryOp::gelu);
}

void run_is_inf(const Queue& queue, const OperatorCall& call) {
  map_with(queue, call, UnaryOp::is_inf, call.attributes.flag("detect_negative") ? 1 : 0,
           call.attributes.flag("detect_positive") ? 1 : 0);
}

template <BinaryOp kOp, size_t kLeft = 0>
void run_binary(const Queue& queue, const OperatorCall& call) {
  const DType dtype = call.input(0).dtype();
  const DType working =
      is_float(dtype) ? working_dtype({dtype, call.input(1).dtype()}) : DType::int64;
  check(launch_binary(queue.in(working), kOp, spread_input(call, kLeft),
                      spread_input(call, 1 - kLeft), view_of(call.output()), 0));
}

void run_mod(const Queue& queue, const OperatorCall& call) {
  (call.attributes.flag("fmod") ? run_binary<BinaryOp::truncated_mod>
                                : run_binary<BinaryOp::floored_mod>)(queue, call);
}

struct Link {
  BinaryOp op;
  size_t input;
};

// From the first input, through each link. What lies between is kept wide, and apart from `out`,
// which may be a later input.
void run_chain(const Queue& queue, const OperatorCall& call, const std::vector<Link>& links,
               const Tensor& out) {
  if (links.empty()) return queue.copy(call.input(0), out);
  const DType working = working_dtype({call.input(0).dtype()});
  const Tensor between = links.size() == 1 ? out : queue.scratch(working, out.dims());
  View left = spread_input(call, 0);
  for (const Link& link : links) {
    const View result = view_of(&link == &links.back() ? out : between);
    check(
        launch_binary(queue.in(working), link.op, left, spread_input(call, link.input), result, 0));
    left = result;
  }
}

std::vector<Link> links_for_each_input(BinaryOp op, const OperatorCall& call) {
  std::vector<Link> links;
  for (size_t input = 1; input < call.inputs.size(); ++input) links.push_back({op, input});
  return links;
}

template <BinaryOp kOp>
void run_variadic(const Queue& queue, const OperatorCall& call) {
  run_chain(queue, call, links_for_each_input(kOp, call), call.output());
}

void run_mean(const Queue& queue, const OperatorCall& call) {
  const Tensor sum = queue.scratch(working_dtype({call.output().dtype()}), call.output().dims());
  run_chain(queue, call, links_for_each_input(BinaryOp::add, call), sum);
  check(launch_unary(queue.in(sum.dtype()), UnaryOp::divide_by_alpha, view_of(sum),
                     view_of(call.output()), static_cast<double>(call.inputs.size()), 0));
}

void run_clip(const Queue& queue, const OperatorCall& call) {
  std::vector<Link> links;
  if (call.has(1)) links.push_back({BinaryOp::max, 1});
  if (call.has(2)) links.push_back({BinaryOp::min, 2});
  run_chain(queue, call, links, call.output());
}

void run_where(const Queue& queue, const OperatorCall& call) {
  check(launch_where(queue.untyped(), spread_input(call, 0), spread_input(call, 1),
                     spread_input(call, 2), view_of(call.output())));
}

}  // namespace

std::vector<Binding> elementwise_bindings() {
  return {
      {"Abs", run_unary<UnaryOp::abs>},
      {"Neg", run_unary<UnaryOp::neg>},
      {"Sign", run_unary<UnaryOp::sign>},
      {"Relu", run_unary<UnaryOp::relu>},
      {"Not", run_unary<UnaryOp::logical_not>},
      {"Ceil", run_unary<UnaryOp::ceil>},
      {"Floor", run_unary<UnaryOp::floor>},
      {"Round", run_unary<UnaryOp::round>},
      {"Reciprocal", run_unary<UnaryOp::reciprocal>},
      {"Sqrt", run_unary<UnaryOp::sqrt>},
      {"Exp", run_unary<UnaryOp::exp>},
      {"Log", run_unary<UnaryOp::log>},
      {"Sin", run_unary<UnaryOp::sin>},
      {"Cos", run_unary<UnaryOp::cos>},
      {"Tanh", run_unary<UnaryOp::tanh>},
      {"Erf", run_unary<UnaryOp::erf>},
      {"IsNaN", run_unary<UnaryOp::is_nan>},
      {"LeakyRelu", run_unary<UnaryOp::leaky_relu>},
      {"Elu", run_unary<UnaryOp::elu>},
      {"Sigmoid", run_unary<UnaryOp::sigmoid>},
      {"HardSigmoid", run_unary<UnaryOp::hard_sigmoid>},
      {"HardSwish", run_unary<UnaryOp::hard_swish>},
      {"Softplus", run_unary<UnaryOp::softplus>},
      {"Gelu", run_gelu},
      {"IsInf", run_is_inf},
      {"Add", run_binary<BinaryOp::add>},
      {"Sub", run_binary<BinaryOp::subtract>},
      {"Mul", run_binary<BinaryOp::multiply>},
      {"Div", run_binary<BinaryOp::divide>},
      {"Pow", run_binary<BinaryOp::power>},
      {"PRelu", run_binary<BinaryOp::prelu>},
      {"Equal", run_binary<BinaryOp::equal>},
      {"Less", run_binary<BinaryOp::less>},
      {"LessOrEqual", run_binary<BinaryOp::less_or_equal>},
      {"Greater", run_binary<BinaryOp::less, 1>},
      {"GreaterOrEqual", run_binary<BinaryOp::less_or_equal, 1>},
      {"And", run_binary<BinaryOp::min>},
      {"Or", run_binary<BinaryOp::max>},
      {"Xor", run_binary<BinaryOp::differ>},
      {"Mod", run_mod},
      {"Max", run_variadic<BinaryOp::max>},
      {"Min", run_variadic<BinaryOp::min>},
      {"Sum", run_variadic<BinaryOp::add>},
      {"Mean", run_mean},
      {"Clip", run_clip},
      {"Where", run_where, kCommonDTypes},
  };
}

}  // namespace tensorvet::cuda
