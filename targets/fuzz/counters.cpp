#include "targets/fuzz/counters.hpp"

#include <cstring>

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" {
[[gnu::weak, gnu::visibility("hidden")]] extern uint8_t __start___sancov_cntrs[];
[[gnu::weak, gnu::visibility("hidden")]] extern uint8_t __stop___sancov_cntrs[];
void __sanitizer_cov_8bit_counters_init(uint8_t* first, uint8_t* end);
[[gnu::weak]] void __sanitizer_cov_pcs_init(const uintptr_t* first, const uintptr_t* end);
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

namespace tensorvet {
namespace {

// The engine reads them all after each input, so the places of feedback are folded into few.
constexpr size_t kFoldedPlaces = 1 << 15;

std::array<uint8_t, kFoldedPlaces + kClasses> own_counters;

// As the compiler's own constructor does, and as early. The table of addresses stays empty.
[[gnu::constructor(2)]] void register_own_counters() {
  static std::array<uintptr_t, 2 * own_counters.size()> addresses;
  __sanitizer_cov_8bit_counters_init(own_counters.data(), std::to_address(own_counters.end()));
  if (__sanitizer_cov_pcs_init != nullptr)
    __sanitizer_cov_pcs_init(addresses.data(), std::to_address(addresses.end()));
}

std::span<uint8_t> compilers_counters() { return {__start___sancov_cntrs, __stop___sancov_cntrs}; }

void set_compilers_counters(const Bytes& counts) {
  const std::span<uint8_t> counters = compilers_counters();
  if (counts.empty()) {
    std::fill_n(counters.data(), counters.size(), uint8_t{0});
  } else {
    std::copy_n(counts.data(), counts.size(), counters.data());
  }
}

}  // namespace

class Counters::Counted final : public ObservedBackend {
 public:
  Counted(Backend& backend, Bytes& kept) : ObservedBackend(backend), kept_(kept) {}

  Outcome run(const Case& the_case) override {
    set_compilers_counters(kept_);
    Outcome outcome = ObservedBackend::run(the_case);
    const std::span<uint8_t> counters = compilers_counters();
    kept_.assign(counters.data(), std::to_address(counters.end()));
    return outcome;
  }

 private:
  Bytes& kept_;
};

Verdict Counters::check(const Property& property, const Case& the_case, Backend& backend) {
  // A property that runs no backend is about the code that it calls itself.
  set_compilers_counters(kept_);
  Counted counted(backend, kept_);
  Verdict verdict = property.check(the_case, counted);
  if (!counted.gathered.visits.empty() || feedback_.visits.empty())
    feedback_ = std::move(counted.gathered);
  return verdict;
}

Feedback Counters::publish(const FuzzCase& drawn, const Verdict& verdict) {
  if (!kept_.empty()) set_compilers_counters(kept_);
  kept_.clear();
  for (const auto& [place, count] : feedback_.visits) own_counters[place % kFoldedPlaces] = count;
  mark_classes(drawn, verdict, std::span(own_counters).last<kClasses>());
  return std::exchange(feedback_, {});
}

}  // namespace tensorvet
