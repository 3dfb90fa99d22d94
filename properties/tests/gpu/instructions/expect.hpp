#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <set>

#include "base/text.hpp"
#include "properties/tests/gpu/instructions/samples.hpp"

namespace tensorvet::gpu::arithmetic {

inline constexpr size_t kTestedSamples = 1024;

// One sample's sources or results.
using Words = std::array<uint64_t, 5>;

// The forms with any of the mnemonics, which are separated by spaces.
inline std::vector<Form> forms_of(std::string_view mnemonics,
                                  const std::function<bool(const Form&)>& is_wanted = nullptr) {
  static const std::vector<Form> kAll = instructions().forms();
  std::vector<Form> forms;
  for (const std::string_view mnemonic : split(mnemonics, " ")) {
    const std::string prefix = std::string(mnemonic) + ".";
    for (auto form = std::lower_bound(kAll.begin(), kAll.end(), Form{prefix});
         form != kAll.end() && form->opcode.starts_with(prefix); ++form) {
      if (!is_wanted || is_wanted(*form)) forms.push_back(*form);
    }
  }
  EXPECT_FALSE(forms.empty()) << mnemonics;
  return forms;
}

// Of an instruction with one result.
inline uint64_t answer_of(const char* opcode, const std::vector<uint64_t>& sources) {
  Columns columns;
  for (const uint64_t source : sources) columns.emplace_back(kWarpSize, source);
  return evaluate({opcode, 1, static_cast<int>(sources.size())}, columns)[0][0];
}

// Reports the first sample for which `is_right(sources, results)` is false.
template <class IsRight>
void expect_each(const Form& form, IsRight is_right, size_t count = kTestedSamples) {
  const Columns& sources = samples_for(form, count);
  const Columns results = evaluate(form, sources);
  const auto row = [](const Columns& columns, size_t sample) {
    Words words = {};
    for (size_t i = 0; i < columns.size(); ++i) words[i] = columns[i][sample];
    return words;
  };
  for (size_t i = 0; i < count; ++i) {
    if (is_right(row(sources, i), row(results, i))) continue;
    ADD_FAILURE() << describe(form, sources, i) << formatted(" gives {:x}", results[0][i]);
    return;
  }
}

}  // namespace tensorvet::gpu::arithmetic
