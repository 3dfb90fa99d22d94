#include "search/property.hpp"

#include <algorithm>

#include "base/spelling.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {

Domain Domain::everything() {
  Domain domain;
  for (const Operator& op : all_operators()) domain.operators.push_back({&op, op.dtypes});
  return domain;
}

Domain Domain::of(std::span<const OperatorSupport> offered, DTypeSet dtypes, bool in_place) {
  Domain domain{.dtypes = dtypes, .in_place = in_place};
  for (const Operator& op : all_operators()) {
    DTypeSet usable;
    for (const OperatorSupport& support : offered) {
      const bool is_for_onnx_alone = support.op == OperatorSupport::kEveryOperator;
      if (!support.covers(op.name) || !support.spec.empty() ||
          (is_for_onnx_alone && !op.domain.empty()))
        continue;
      usable = usable | (support.dtypes & op.dtypes_in(support.limits.opset));
    }
    usable = usable & dtypes;
    if (!usable.empty()) domain.operators.push_back({&op, usable});
  }
  return domain;
}

DTypeSet Domain::dtypes_of(std::string_view op) const {
  const auto found = std::ranges::find(operators, op, [](const Entry& it) { return it.op->name; });
  return found == operators.end() ? DTypeSet() : found->dtypes;
}

DTypeSet Domain::dtypes_for(std::string_view step) const {
  const StepSupport* hook = backend->hook_for(step);
  return hook == nullptr ? DTypeSet() : dtypes & hook->dtypes;
}

const OperatorSupport& Domain::support_of(const Operator& op, DType dtype, bool backward) const {
  static const OperatorSupport kUnbound{};
  const OperatorSupport* support =
      backend->find({.op = std::string(op.name), .heads = Strings(backward ? 1 : 0)}, dtype);
  return support == nullptr ? kUnbound : *support;
}

Domain Property::narrowed(Domain domain) const {
  domain.dtypes = domain.dtypes & dtypes;
  for (Domain::Entry& entry : domain.operators) entry.dtypes = entry.dtypes & dtypes;
  std::erase_if(domain.operators, [&](const Domain::Entry& entry) {
    return entry.dtypes.empty() || (subject == Subject::gradients && entry.op->gradient == nullptr);
  });
  return domain;
}

Case Property::generate(Choices& choices, const Domain& domain) const {
  Case the_case = draw(choices, domain);
  the_case.property = name;
  return the_case;
}

const Property& property_for(Properties properties, Subject subject) {
  const auto found = std::ranges::find(properties, subject, &Property::subject);
  TV_ASSERT(found != properties.end());
  return *found;
}

const Property& property_named(Properties properties, std::string_view name) {
  const auto found = std::ranges::find(properties, name, &Property::name);
  if (found == properties.end()) {
    fail("unknown property '{}'{}; the properties are {}", name,
         did_you_mean(name, properties, &Property::name),
         joined(properties, ", ", [](const Property& property) { return property.name; }));
  }
  return *found;
}

}  // namespace tensorvet
