// Runs every form of every register instruction on the first GPU and on cuda-host, and compares the
// answers. It needs ptxas on PATH.

#include <atomic>
#include <cstdio>
#include <future>
#include <thread>

#include "base/text.hpp"
#include "properties/tests/gpu/instructions/exact.hpp"
#include "targets/bench/instructions/card.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

constexpr size_t kComparedSamples = 1 << 17;

struct Comparison {
  bool card_has_form = false;
  size_t differences = 0;
  std::string example;
  double worst_distance = 0;
};

// How far apart two approximations are, in units of the manual's error. Each may be off by one such
// unit. Special values must have the same bits.
double distance(const Form& form, const NamedType& type, uint64_t source, uint64_t theirs,
                uint64_t ours) {
  double worst = 0;
  for (int i = 0; i < type.count; ++i) {
    if (type.element(theirs, i) == type.element(ours, i)) continue;
    const auto value = [&](uint64_t word) { return value_of(type.format, type.element(word, i)); };
    const bool is_special = value(source) == 0 || !std::isfinite(value(source));
    if (is_special || !std::isfinite(value(theirs)) || !std::isfinite(value(ours))) return INFINITY;
    worst = std::max(worst, std::abs(value(theirs) - value(ours)) /
                                documented_error(form, value(source), value(theirs)));
  }
  return worst;
}

Comparison compare(const Form& form) {
  const Columns& sources = samples_for(form, kComparedSamples);
  const std::optional<Columns> theirs = evaluate_on_card(form, sources);
  if (!theirs) return {};
  const Columns ours = evaluate(form, sources);
  const NamedType type = types_named_by(form).back();
  const bool may_differ = is_approximate(form);
  Comparison comparison{.card_has_form = true};
  for (size_t column = 0; column < ours.size(); ++column) {
    for (size_t i = 0; i < kComparedSamples; ++i) {
      const uint64_t their_bits = (*theirs)[column][i];
      const uint64_t our_bits = ours[column][i];
      if (their_bits == our_bits) continue;
      const double apart =
          may_differ ? distance(form, type, sources.back()[i], their_bits, our_bits) : INFINITY;
      comparison.worst_distance = std::max(comparison.worst_distance, apart);
      if (apart <= 2 || comparison.differences++ != 0) continue;
      comparison.example = formatted("{} gives {:x} there and {:x} here",
                                     describe(form, sources, i), their_bits, our_bits);
    }
  }
  return comparison;
}

// On every core, since most of the time is ptxas's.
std::vector<Comparison> compare_all(const std::vector<Form>& forms) {
  std::vector<Comparison> comparisons(forms.size());
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(std::max(1U, std::thread::hardware_concurrency()));
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (size_t i = next++; i < forms.size(); i = next++) comparisons[i] = compare(forms[i]);
    });
  }
  for (auto& worker : workers) worker.get();
  return comparisons;
}

bool agrees_with_card() {
  const std::string name = card_name();
  const std::vector<Form> forms = instructions().forms();
  const std::vector<Comparison> comparisons = compare_all(forms);

  size_t compared = 0;
  size_t different = 0;
  for (size_t i = 0; i < forms.size(); ++i) {
    const auto& [card_has_form, differences, example, worst_distance] = comparisons[i];
    if (!card_has_form) continue;
    ++compared;
    if (differences != 0) {
      ++different;
      std::puts(formatted("{}: {}", counted(differences, "difference"), example).c_str());
    } else if (is_approximate(forms[i])) {
      std::puts(
          formatted("{}: within {:.2f} of the manual's error", forms[i].opcode, worst_distance)
              .c_str());
    }
  }
  std::puts(formatted("{} has {} of the {} forms. On {} each, {} differ.", name,
                      with_commas(compared), with_commas(forms.size()),
                      counted(kComparedSamples, "sample"), different)
                .c_str());

  return different == 0;
}

}  // namespace
}  // namespace tensorvet::gpu::arithmetic

int main() {
  try {
    return tensorvet::gpu::arithmetic::agrees_with_card() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensorvet_instructions: %s\n", error.what());
    return 2;
  }
}
