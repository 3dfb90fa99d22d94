#include "base/feedback.hpp"

#include <dlfcn.h>

#include <array>
#include <utility>

#include "base/random.hpp"

namespace tensorvet::feedback {
namespace {

constexpr int64_t kLargestSize = int64_t{1} << 31;

// Any search meets the numbers up to this one.
constexpr int64_t kSmallNumbers = 6;

constexpr uint8_t kTurnsOfASite = 8;

// A plugin's threads may race here. That can lose an item, and never leaves the array.
template <class Item, size_t kRoom>
struct List {
  bool add(const Item& item) {
    const size_t at = size;
    if (at >= kRoom) return false;
    items[at] = item;
    size = at + 1;
    return true;
  }

  std::span<const Item> take() { return std::span(items).first(std::exchange(size, 0)); }

  std::array<Item, kRoom> items;
  size_t size;
};

bool is_recording = false;
std::array<uint8_t, Feedback::kPlaces> counts;
std::array<bool, Feedback::kPlaces> has_operands;
std::array<uint8_t, 1 << 12> turns;
List<uint32_t, 1 << 15> visited;
List<Feedback::Comparison, 1024> comparisons;
uint32_t last_block = 0;

// The same wherever its library has been loaded.
uint32_t site_at(const void* code) {
  struct Page {
    uintptr_t number;
    uintptr_t library;
  };
  static std::array<Page, 1024> pages;
  const auto address = reinterpret_cast<uintptr_t>(code);
  Page& page = pages[(address >> 12) % pages.size()];
  if (page.number != address >> 12) {
    Dl_info library{};
    dladdr(code, &library);
    page = {address >> 12, reinterpret_cast<uintptr_t>(library.dli_fbase)};
  }
  return scramble(address - page.library);
}

void compare(uint32_t site, int64_t value, int64_t other, bool other_is_constant) {
  // Addresses differ from run to run.
  if (value > kLargestSize || other > kLargestSize) return;
  // A loop over a table of sizes makes a different comparison each time.
  if (uint8_t& turn = turns[site % turns.size()];
      !other_is_constant && std::min(value, other) > kSmallNumbers && turn < kTurnsOfASite)
    site = mix(site, turn++);
  // A compiler tests a range by one subtraction, and a comparison with no sign.
  const bool is_less = value < other && (value >= 0 || other <= 0);
  note_order(site, is_less          ? Feedback::kLess
                   : value == other ? Feedback::kEqual
                                    : Feedback::kGreater);
  note_operands(site, value, other, other_is_constant);
}

}  // namespace

void begin() {
  is_recording = true;
  last_block = 0;
  turns.fill(0);
}

Feedback end() {
  is_recording = false;
  Feedback feedback;
  feedback.visits.reserve(visited.size);
  for (const uint32_t place : visited.take())
    feedback.visits.push_back({place, std::exchange(counts[place], 0)});
  const auto compared = comparisons.take();
  feedback.comparisons.assign(compared.begin(), compared.end());
  for (const Feedback::Comparison& each : compared)
    has_operands[each.site % Feedback::kPlaces] = false;
  return feedback;
}

bool is_on() { return is_recording; }

void visit(uint32_t block) {
  uint8_t& count = counts[block % Feedback::kPlaces];
  if (count == 0 && !visited.add(block % Feedback::kPlaces)) return;
  count += count < UINT8_MAX ? 1 : 0;
}

void note_order(uint32_t site, Feedback::Order order) {
  if (const uint32_t place = Feedback::place_of(site, order); counts[place] == 0) visit(place);
}

void note_operands(uint32_t site, int64_t value, int64_t other, bool other_is_constant) {
  if (other < 0 || std::max(value, other) > kLargestSize || value < -kLargestSize ||
      (!other_is_constant && std::max(value, other) <= kSmallNumbers) ||
      comparisons.size + 2 > comparisons.items.size() ||
      std::exchange(has_operands[site % Feedback::kPlaces], true))
    return;
  comparisons.add({site, value, other});
  if (!other_is_constant) comparisons.add({site, other, value});
}

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
// NOLINTBEGIN(bugprone-macro-parentheses)

#define TV_COMPARISON_HOOKS(bytes, Integer)                                                 \
  void __wrap___sanitizer_cov_trace_cmp##bytes(Integer a, Integer b) {                      \
    if (is_recording) compare(site_at(__builtin_return_address(0)), a, b, false);           \
  }                                                                                         \
  void __wrap___sanitizer_cov_trace_const_cmp##bytes(Integer constant, Integer value) {     \
    if (is_recording) compare(site_at(__builtin_return_address(0)), value, constant, true); \
  }

extern "C" {
TV_COMPARISON_HOOKS(4, int32_t)
TV_COMPARISON_HOOKS(8, int64_t)

// No size is held in these.
void __wrap___sanitizer_cov_trace_cmp1() {}
void __wrap___sanitizer_cov_trace_cmp2() {}
void __wrap___sanitizer_cov_trace_const_cmp1() {}
void __wrap___sanitizer_cov_trace_const_cmp2() {}
void __wrap___sanitizer_cov_trace_cmpf() {}
void __wrap___sanitizer_cov_trace_cmpd() {}

// The count of the labels comes first, then their width, and then the labels.
void __wrap___sanitizer_cov_trace_switch(int64_t value, const int64_t* table) {
  if (!is_recording) return;
  const uint32_t site = site_at(__builtin_return_address(0));
  for (const int64_t label : std::span(table + 2, table[0]))
    compare(mix(site, label), value, label, true);
}

// gcc marks blocks, and two in a row make an edge.
void __wrap___sanitizer_cov_trace_pc() {
  if (!is_recording) return;
  const uint32_t block = site_at(__builtin_return_address(0));
  visit(block ^ (std::exchange(last_block, block) >> 1));
}
}

// NOLINTEND(bugprone-macro-parentheses)
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

}  // namespace tensorvet::feedback
