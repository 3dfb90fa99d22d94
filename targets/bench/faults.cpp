// Prints the planted faults and the sound ways as JSON, for the benchmarks and the tests.

#include <cstdio>

#include "backends/testing/fault.hpp"
#include "backends/testing/sound.hpp"

int main() {
  using namespace tensorvet;
  const auto fault_text = [](const faulty::Fault& fault) {
    return formatted(
        R"({{"name": "{}", "area": "{}", "op": "{}", "property": "{}", "steps": {}, "elements": {}}})",
        fault.name, fault.area, fault.alteration.op, fault.alteration.property, fault.needs.steps,
        fault.needs.elements);
  };
  const auto way_text = [](const faulty::SoundWay& way) { return formatted(R"("{}")", way.name); };
  std::puts(formatted(R"({{"faults": [{}], "ways": [{}]}})",
                      joined(faulty::all_faults(), ",\n", fault_text),
                      joined(faulty::all_sound_ways(), ", ", way_text))
                .c_str());
}
