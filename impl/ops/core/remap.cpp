#include "ops/core/remap.hpp"

namespace tensorvet {

Dims remap_axes(const Dims& input, const Dims& output,
                const std::function<int64_t(int64_t, int64_t)>& source) {
  if (element_count(output) == 0) return {};
  Dims positions{0};
  for (int64_t axis = 0; axis < std::ssize(output); ++axis) {
    Dims sources(output[axis]);
    for (int64_t i = 0; i < output[axis]; ++i) sources[i] = source(axis, i);
    Dims longer;
    longer.reserve(positions.size() * sources.size());
    for (const int64_t outer : positions) {
      for (const int64_t i : sources)
        longer.push_back(outer == kNoSource || i == kNoSource ? kNoSource
                                                              : outer * input[axis] + i);
    }
    positions = std::move(longer);
  }
  return positions;
}

Elements take_or_fill(const ReferenceTensor& x, const Dims& positions,
                      const ReferenceTensor* filler) {
  return std::visit(
      [&]<class Number>(const std::vector<Number>& elements) -> Elements {
        std::vector<Number> taken(positions.size(),
                                  filler == nullptr ? Number{} : filler->as<Number>().front());
        for (size_t i = 0; i < taken.size(); ++i) {
          if (positions[i] != kNoSource) taken[i] = elements[positions[i]];
        }
        return taken;
      },
      x.elements);
}

}  // namespace tensorvet
