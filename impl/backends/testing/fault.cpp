#include "backends/testing/fault.hpp"

#include <algorithm>

#include "base/spelling.hpp"

namespace tensorvet::faulty {

std::span<const Fault> all_faults() {
  static const std::vector<Fault> kFaults = [] {
    std::vector<Fault> all;
    for (const auto& [area, faults] : {std::pair{"shapes and layouts", &shape_faults},
                                       {"numbers", number_faults},
                                       {"gradients", gradient_faults},
                                       {"graphs", graph_faults},
                                       {"formats", format_faults},
                                       {"optimizers", optimizer_faults},
                                       {"cursors", cursor_faults},
                                       {"resuming", object_faults},
                                       {"sequences", sequence_faults},
                                       {"executor", executor_faults},
                                       {"CUDA", cuda_faults}}) {
      for (Fault& fault : faults()) all.emplace_back(std::move(fault)).area = area;
    }
    return all;
  }();
  return kFaults;
}

const Fault& fault_named(std::string_view name) {
  const auto found = std::ranges::find(all_faults(), name, &Fault::name);
  if (found != all_faults().end()) return *found;
  fail("there is no fault '{}'{}; the faults are {}", printable(name),
       did_you_mean(name, all_faults(), &Fault::name),
       joined(all_faults(), ", ", [](const Fault& fault) { return fault.name; }));
}

}  // namespace tensorvet::faulty
