#include "runner/sample.hpp"

#include <cmath>

#include "case/expect.hpp"

namespace tensorvet {

void require_a_sample_of(const Case& the_case, const Sample& sample) {
  if (sample.results.empty()) return;
  if (sample.results.size() != the_case.observe.size())
    fail("a sample has {}", counted(sample.results.size(), "result"));
  const CaseTypes types(the_case, Knowledge::full);
  for (size_t i = 0; i < sample.results.size(); ++i) {
    const auto& [begins, lengths, values] = sample.results[i];
    const TensorType& type = types.of(the_case.observe[i]);
    const int64_t size = type.shape.element_count().value_or(0);
    int64_t end = 0;
    int64_t count = 0;
    bool fits = begins.size() == lengths.size();
    for (size_t k = 0; fits && k < begins.size(); ++k) {
      fits = begins[k] >= end && lengths[k] > 0 && lengths[k] <= size - begins[k];
      end = fits ? begins[k] + lengths[k] : 0;
      count += fits ? lengths[k] : 0;
    }
    if (!fits || count != values.size() ||
        (count > 0 && (values.dtype() != type.dtype || !values.is_plain())))
      fail("the sample of {} does not fit it", the_case.observe[i]);
  }
}

std::optional<std::string> describe_wrap(uint64_t reached_bytes, uint64_t size, int64_t width,
                                         uint64_t blocks) {
  constexpr double kNegligibleChance = 1e-9;
  const double share = static_cast<double>(reached_bytes) / static_cast<double>(size);
  if (std::pow(share, blocks) >= kNegligibleChance) return std::nullopt;
  for (const auto& [unit, noun] : {std::pair{width, "element"}, {1, "byte"}}) {
    for (const int power : {31, 32}) {
      const uint64_t limit = static_cast<uint64_t>(unit) << power;
      // A row that begins before the limit may end after it.
      if (size > limit && reached_bytes > limit / 2 && reached_bytes <= limit + limit / 64)
        return formatted(
            "{} blocks from all over the grid stop at about {} 2^{}, as a 32-bit index would",
            with_commas(blocks), noun, power);
    }
  }
  return std::nullopt;
}

}  // namespace tensorvet
