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
      if (support.covers(op.name)) usable = usable | support.dtypes;
    }
    usable = usable & op.dtypes & dtypes;
    if (!usable.empty()) domain.operators.push_back({&op, usable});
  }
  return domain;
}

DTypeSet Domain::dtypes_for(std::string_view step) const {
  const StepSupport* hook = backend->hook_for(step);
  return hook == nullptr ? DTypeSet() : dtypes & hook->dtypes;
}

Limits Domain::limits_of(const Operator& op, DType dtype, bool backward) const {
  const OperatorSupport* support =
      backend->find({.op = std::string(op.name), .heads = Strings(backward ? 1 : 0)}, dtype);
  return support == nullptr ? Limits() : support->limits;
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
