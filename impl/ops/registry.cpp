#include "ops/registry.hpp"

#include <algorithm>

// One line for each operator: the function in tensorvet::ops that defines it.
#define TENSORVET_OPERATORS(X) \
  X(add)                       \
  X(sub)                       \
  X(mul)                       \
  X(div)                       \
  X(max)                       \
  X(min)                       \
  X(neg)                       \
  X(abs)                       \
  X(exp)                       \
  X(relu)                      \
  X(sigmoid)                   \
  X(where)                     \
  X(cast)                      \
  X(reduce_sum)                \
  X(reduce_mean)               \
  X(reduce_max)                \
  X(softmax)                   \
  X(matmul)                    \
  X(reshape)                   \
  X(transpose)                 \
  X(expand)                    \
  X(concat)                    \
  X(slice)                     \
  X(gather)

namespace tensorvet {
namespace ops {

#define TENSORVET_DECLARE(definition) Operator definition();
TENSORVET_OPERATORS(TENSORVET_DECLARE)

}  // namespace ops

std::span<const Operator> all_operators() {
#define TENSORVET_DEFINE(definition) ops::definition(),
  static const std::vector<Operator> kOperators{TENSORVET_OPERATORS(TENSORVET_DEFINE)};
  return kOperators;
}

const Operator* find_operator(std::string_view name) {
  const auto found = std::ranges::find(all_operators(), name, &Operator::name);
  return found == all_operators().end() ? nullptr : &*found;
}

const Operator& operator_named(std::string_view name) {
  const Operator* op = find_operator(name);
  if (op == nullptr) fail("unknown operator '{}'; `tensorvet list ops` names them all", name);
  return *op;
}

}  // namespace tensorvet
