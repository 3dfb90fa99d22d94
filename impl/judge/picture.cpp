#include "judge/picture.hpp"

#include <algorithm>

#include "judge/compare.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kMostPictureRows = 32;
constexpr int64_t kMostPictureColumns = 64;
constexpr int64_t kMostSpeltElements = 32;

enum Mark : uint8_t { kRightMark, kUndeterminedMark, kConventionMark, kWrongMark };

template <class MarkAt, class ExpectedBits>
std::shared_ptr<const Picture> draw_picture(const std::string& name, const Tensor& actual,
                                            MarkAt mark_at, ExpectedBits expected_bits) {
  const auto share = [](int64_t count, int64_t parts) { return (count + parts - 1) / parts; };
  const int64_t width = actual.rank() == 0 ? 1 : actual.dims().back();
  const int64_t height = actual.size() / width;
  Picture picture{name, actual.dims(), share(height, kMostPictureRows),
                  share(width, kMostPictureColumns)};
  picture.rows.assign(share(height, picture.block_height),
                      std::string(share(width, picture.block_width), Picture::kMarks[kRightMark]));
  for (int64_t i = 0; i < actual.size(); ++i) {
    const Mark mark = mark_at(i);
    if (mark == kRightMark) continue;
    char& cell = picture.rows[i / width / picture.block_height][i % width / picture.block_width];
    cell = Picture::kMarks[std::max<size_t>(mark, Picture::kMarks.find(cell))];
  }
  if (actual.size() <= kMostSpeltElements) {
    for (const uint64_t bits : actual.bits())
      picture.actual.push_back(element_text(actual.dtype(), bits));
    for (const uint64_t bits : expected_bits())
      picture.expected.push_back(element_text(actual.dtype(), bits));
  }
  return std::make_shared<const Picture>(std::move(picture));
}

}  // namespace

std::shared_ptr<const Picture> picture_of(const std::string& name, const ReferenceTensor& expected,
                                          const Tensor& actual) {
  const std::vector<std::optional<Difference>> differences = element_differences(expected, actual);
  const auto mark_at = [&](int64_t i) {
    const std::optional<Difference> difference = differences[i];
    if (!difference) return kUndeterminedMark;
    if (*difference == Difference::none) return kRightMark;
    return *difference <= Difference::conventional ? kConventionMark : kWrongMark;
  };
  return draw_picture(name, actual, mark_at, [&] { return rounded_bits(expected); });
}

std::shared_ptr<const Picture> picture_of(const std::string& name, const Tensor& expected,
                                          const Tensor& actual) {
  const std::vector<uint64_t> right = expected.bits();
  const std::vector<uint64_t> given = actual.bits();
  return draw_picture(
      name, actual, [&](int64_t i) { return right[i] == given[i] ? kRightMark : kWrongMark; },
      [&] { return std::span(right); });
}

}  // namespace tensorvet
