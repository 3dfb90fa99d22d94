#include "fuzzing/classes.hpp"

#include <bit>

namespace tensorvet {
namespace {

// Each of a few kernels has classes of its own. A hundred operators share them, or the corpus
// would fill with cases that reach no new code.
constexpr uint64_t kGroups = 6;

constexpr size_t kClassedInputs = 2;
constexpr int kWidestVectorBits = 7;

uint64_t layout_of(const Tensor& tensor) {
  const auto has_stride = [&](auto is) { return std::ranges::any_of(tensor.strides(), is); };
  if (tensor.is_contiguous()) return tensor.offset() == 0 ? 0 : 1;
  if (has_stride([](int64_t stride) { return stride < 0; })) return 2;
  return has_stride([](int64_t stride) { return stride == 0; }) ? 3 : 4;
}

// A sound kernel stays in the lower half, so the upper one has finer steps.
uint64_t nearness_of(double share) {
  return std::ranges::count_if(std::array{0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95},
                               [&](double step) { return share > step; });
}

}  // namespace

void mark_classes(const FuzzCase& drawn, const Verdict& verdict,
                  std::span<uint8_t, kClasses> marks) {
  const uint64_t subject = stable_hash(drawn.task->subject);
  const auto mark = [&](uint64_t owner, std::string_view what, uint64_t value) {
    marks[mix(mix(owner, stable_hash(what)), value) % kClasses] = 1;
  };
  mark(subject, "task", stable_hash(drawn.task->property->name));
  if (verdict.unsupported) return;

  const Case& the_case = drawn.the_case;
  const uint64_t group = subject % kGroups;
  mark(group, "nearness", nearness_of(verdict.margin.largest_share));
  mark(group, "steps", std::bit_width(the_case.steps.size()));
  uint64_t previous = 0;
  for (const Step& step : the_case.steps) {
    if (!step.in_place.empty()) mark(group, "in place", 0);
    if (drawn.task->property->subject != Subject::state) continue;
    const uint64_t hash = stable_hash(step.op);
    mark(std::exchange(previous, hash), "then", hash);
  }
  for (size_t i = 0; i < std::min(the_case.inputs.size(), kClassedInputs); ++i) {
    const Tensor& tensor = the_case.inputs[i].tensor;
    mark(group, "layout", mix(i, layout_of(tensor)));
    if (i > 0) continue;
    mark(group, "dtype", static_cast<uint64_t>(tensor.dtype()));
    mark(group, "rank", tensor.rank());
    mark(group, "size", (std::bit_width(static_cast<uint64_t>(tensor.size())) + 1) / 2);
    if (tensor.rank() == 0) continue;
    const auto row = static_cast<uint64_t>(tensor.dims().back());
    mark(group, "alignment", std::min(std::countr_zero(row), kWidestVectorBits));
  }
}

}  // namespace tensorvet
