#pragma once

#include "base/fields.hpp"

namespace tensorvet {

// What the code under test did with one case, for a search to steer by.
struct Feedback {
  // Basic blocks and the outcomes of comparisons are hashed into so many places. Two that share one
  // can hide a lead, so there are far more than are used.
  static constexpr uint32_t kPlaces = 1 << 22;

  enum Order : uint8_t { kLess, kEqual, kGreater };

  struct Visit {
    uint32_t place = 0;
    uint32_t count = 0;  // At most 255.

    TV_FIELDS(place, count)
  };

  // Of two integers that could be sizes.
  struct Comparison {
    uint32_t site = 0;
    int64_t value = 0;
    int64_t other = 0;  // The constant, if either is one.

    TV_FIELDS(site, value, other)
  };

  static constexpr uint32_t place_of(uint32_t site, Order order) {
    return (site + order) % kPlaces;
  }

  std::vector<Visit> visits;
  std::vector<Comparison> comparisons;  // The first of each site.

  TV_FIELDS(visits, comparisons)
};

// The process's one recorder. cuda-host calls it for a kernel. Host code calls it if it is built
// with -fsanitize-coverage and linked with --wrap for each hook.
namespace feedback {

inline constexpr std::string_view kComparisonHooks =
    "trace_cmp1 trace_cmp2 trace_cmp4 trace_cmp8 trace_const_cmp1 trace_const_cmp2 "
    "trace_const_cmp4 trace_const_cmp8 trace_switch";
inline constexpr std::string_view kOtherHooks = "trace_pc trace_cmpf trace_cmpd";

void begin();
Feedback end();
bool is_on();

// Only while it is on.
void visit(uint32_t block);
void note_order(uint32_t site, Feedback::Order order);
void note_operands(uint32_t site, int64_t value, int64_t other, bool other_is_constant);

}  // namespace feedback
}  // namespace tensorvet
