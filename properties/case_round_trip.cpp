#include <cmath>

#include "case/case_file.hpp"
#include "properties/registry.hpp"
#include "runner/worker/wire.hpp"

namespace tensorvet {
namespace {

// Any other property's case, since those are the ones that get stored.
Case draw_stored_case(Choices& choices, const Domain& domain) {
  std::vector<const Property*> others;
  for (const Property& property : all_properties()) {
    if (property.draw != draw_stored_case && !(property.dtypes & domain.dtypes).empty()) {
      others.push_back(&property);
    }
  }
  const Property* other = choices.pick("property", others);
  Case the_case = other->draw(choices, other->narrowed(domain));
  // The generators draw only a few short reals, and the format holds them all.
  if (choices.chance("real attribute", 10)) {
    const double real = kFloat64.decode(choices.upto("real", UINT64_MAX));
    if (std::isfinite(real)) the_case.steps.front().attributes.set("alpha", real);
  }
  return the_case;
}

Verdict check_stored_case(const Case& the_case, Backend& /*backend*/) {
  try {
    const std::string text = write_case_file({the_case});
    if (!identical(parse_case_file(text).the_case, the_case)) {
      return Verdict::failed(Kind::state, "the case differs after it is written and read", "file");
    }
    if (!identical(decode<Request>(encode(Request{the_case})).the_case, the_case)) {
      return Verdict::failed(Kind::state, "the case differs when it reaches a worker", "wire");
    }
  } catch (const Error& error) {
    return Verdict::failed(Kind::error, formatted("the case cannot be read back: {}", error.what()),
                           signature_of(error.what()));
  }
  return {};
}

}  // namespace

Property case_round_trip() {
  return {.name = "case_round_trip",
          .claim = "a case is the same, bit for bit, after its file or a worker's channel",
          .subject = Subject::state,

          .draw = draw_stored_case,
          .check = check_stored_case};
}

}  // namespace tensorvet
