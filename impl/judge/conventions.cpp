#include "judge/conventions.hpp"

#include <algorithm>
#include <set>

#include "case/bodies.hpp"
#include "judge/compare.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {

const ReferenceTensor* OtherReadings::under(unsigned number, size_t output, const Dims& dims) {
  const auto [entry, is_new] = evaluated_.try_emplace(number);
  Expected& expected = entry->second;
  if (is_new) {
    const std::map<std::string, Dims> chosen = chosen_indices(case_, values_);
    try {
      expected = expect_with_([&](Arithmetic& it) {
        it.reading = {number};
        it.chosen = &chosen;
      });
    } catch (const Error&) {
      return nullptr;
    }
  }
  return !expected.empty() && expected[output].dims == dims ? &expected[output] : nullptr;
}

const ReferenceTensor* OtherReadings::with_dims(size_t output, const Dims& dims) {
  for (unsigned number = 1; number < Reading::kCount; ++number) {
    if (const ReferenceTensor* found = under(number, output, dims)) return found;
  }
  return nullptr;
}

ReferenceTensor OtherReadings::closed(size_t output, ReferenceTensor usual, const Tensor& actual) {
  std::vector<size_t> unexplained;
  const auto differences = element_differences(usual, actual);
  for (size_t i = 0; i < differences.size(); ++i) {
    if (differences[i] == Difference::conventional) unexplained.push_back(i);
  }
  for (unsigned number = 1; number < Reading::kCount && !unexplained.empty(); ++number) {
    const ReferenceTensor* other = under(number, output, actual.dims());
    if (other == nullptr) continue;
    const auto others = element_differences(*other, actual);
    std::erase_if(unexplained,
                  [&](size_t i) { return is_within_bound(others[i].value_or(Difference::none)); });
  }
  std::visit(
      [&](auto& elements) {
        for (const size_t i : unexplained) elements[i].certainty = Certainty::specified;
      },
      usual.elements);
  return usual;
}

std::vector<Tensor> OtherReadings::other_answers(size_t output, const ReferenceTensor& usual,
                                                 int64_t position) {
  const auto text_in = [&](const ReferenceTensor& tensor) {
    return element_text(tensor.dtype,
                        rounded_bits({tensor.dtype, {}, tensor.take({&position, 1})}).front());
  };
  std::set<std::string> seen{text_in(usual)};
  std::vector<Tensor> answers;
  for (unsigned number = 1; number < Reading::kCount; ++number) {
    const ReferenceTensor* other = under(number, output, usual.dims);
    if (other != nullptr && seen.insert(text_in(*other)).second) answers.push_back(rounded(*other));
  }
  return answers;
}

std::map<std::string, Dims> chosen_indices(const Case& the_case, const std::vector<Value>& values) {
  std::map<std::string, Dims> chosen;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&values[i]);
    if (tensor != nullptr && is_signed_integer(tensor->dtype()))
      chosen[the_case.observe[i]] = tensor->integers();
  }
  // Kernels often give their indices in 32 bits.
  for (const Step& step : inlined_forward(the_case).steps) {
    const Operator* op = operator_of(step);
    if (op != nullptr && op->moves == Moves::converting && chosen.contains(step.outputs.front()))
      chosen.emplace(step.inputs.front(), chosen.at(step.outputs.front()));
  }
  return chosen;
}

}  // namespace tensorvet
