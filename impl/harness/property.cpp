#include "harness/property.hpp"

#include <algorithm>

#include "ops/registry.hpp"

namespace tensorvet {

Domain Domain::everything() {
  Domain domain;
  for (const Operator& op : all_operators()) domain.operators.push_back({&op, op.dtypes});
  return domain;
}

Domain Domain::of(const Capabilities& capabilities, DTypeSet dtypes) {
  Domain domain{.dtypes = dtypes, .in_place = capabilities.in_place};
  for (const Operator& op : all_operators()) {
    DTypeSet offered;
    for (const OperatorSupport& support : capabilities.operators) {
      if (support.covers(op.name)) offered = offered | support.dtypes;
    }
    offered = offered & op.dtypes & dtypes;
    if (!offered.empty()) domain.operators.push_back({&op, offered});
  }
  return domain;
}

Case Property::generate(Choices& choices, const Domain& domain) const {
  Case the_case = draw(choices, domain);
  the_case.property = name;
  return the_case;
}

const Property& property_named(Properties properties, std::string_view name) {
  const auto found = std::ranges::find(properties, name, &Property::name);
  if (found == properties.end()) {
    fail("unknown property '{}'; the properties are {}", name,
         joined(properties, ", ", [](const Property& property) { return property.name; }));
  }
  return *found;
}

}  // namespace tensorvet
