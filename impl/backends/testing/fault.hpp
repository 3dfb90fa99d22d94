#pragma once

#include "backends/testing/alteration.hpp"

// Planted faults, against which the harness is measured. docs/benchmarks.md has the results.

namespace tensorvet::faulty {

// A small and plausible mistake that is right on ordinary input.
struct Fault {
  // The smallest case that can show it, where that is above what any other must be shrunk to.
  struct Needs {
    int64_t steps = 2;
    int64_t elements = 8;  // In one input.
  };

  std::string_view name;
  Alteration alteration;
  std::string_view modelled_on;  // A public report, if it follows one.
  Needs needs;
  std::string_view area;
};

std::span<const Fault> all_faults();

// Throws, with the names, if there is none of this one.
const Fault& fault_named(std::string_view name);

// Each is defined in the file of its name.
std::vector<Fault> shape_faults();
std::vector<Fault> number_faults();
std::vector<Fault> gradient_faults();
std::vector<Fault> graph_faults();
std::vector<Fault> format_faults();
std::vector<Fault> optimizer_faults();
std::vector<Fault> cursor_faults();
std::vector<Fault> object_faults();
std::vector<Fault> sequence_faults();
std::vector<Fault> executor_faults();
std::vector<Fault> cuda_faults();

}  // namespace tensorvet::faulty
