#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include "properties/fuzz_targets.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {

// RapidCheck draws and shrinks the same bytes that a fuzzer would give the target.
void register_properties() {
  for (const FuzzTarget& target : all_fuzz_targets()) {
    if (target.property == nullptr) continue;
    register_test("Laws", std::string(target.name), [&target] {
      rc::detail::checkGTest([&target] {
        const auto any_byte = rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint8_t>());
        const Bytes input = *rc::gen::scale(4, rc::gen::container<Bytes>(any_byte));
        if (const auto explanation = target.run(input)) RC_FAIL(*explanation);
      });
    });
  }
}

}  // namespace tensorvet
