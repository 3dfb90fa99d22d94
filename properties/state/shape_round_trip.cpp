#include <algorithm>

#include "case/state_step.hpp"
#include "properties/registry.hpp"
#include "properties/state/round_trip.hpp"

namespace tensorvet {
namespace {

// The table of the two modes, stated apart from Shape, which is what this property tests. A meaning
// is given by its NumPy spelling.
std::optional<Spelling> spell(Spelling meaning, ShapeMode mode) {
  if (mode == ShapeMode::numpy) return meaning;
  if (meaning.ndim == 0 || std::ranges::count(meaning.dims, 0) > 0) return std::nullopt;
  std::ranges::replace(meaning.dims, -1, 0);
  return Spelling{std::max<int64_t>(meaning.ndim, 0), meaning.dims};
}

Spelling meaning_saved_by(const Trace& trace, const Step& save) {
  if (save.op != "SaveShape" || save.inputs.size() != 1) fail("expected SaveShape of one input");
  Spelling spelling = spelling_from_tensor(trace.input(save.inputs.front()));
  const ShapeMode mode = parse_shape_mode(mode_name(save));
  Shape::from_spelling(spelling, mode);  // Throws if the case itself is wrong.
  if (mode == ShapeMode::legacy) {
    if (spelling.ndim == 0) spelling.ndim = -1;
    std::ranges::replace(spelling.dims, 0, -1);
  }
  return spelling;
}

Spelling draw_meaning(Choices& choices) {
  if (choices.chance("unknown rank", 8)) return {-1, {}};
  constexpr std::array<Band, 3> kRanks{{{0, 0, 2}, {1, 6, 20}, {7, kMaxRank, 1}}};
  constexpr std::array<int64_t, 8> kExtents{
      1, 2, -1, 0, INT32_MAX, int64_t{1} << 31, int64_t{1} << 32, INT64_MAX};
  Dims dims(choices.banded(kRankQuestion, kRanks, kMaxRank));
  for (int64_t& extent : dims)
    extent = kExtents[choices.weighted(kExtentQuestion, {6, 8, 4, 3, 1, 1, 1, 1})];
  return {std::ssize(dims), dims};
}

Case draw_shape_case(Choices& choices, const Domain& /*domain*/) {
  const Spelling meaning = draw_meaning(choices);
  Case the_case;
  for (const ShapeMode writer : kShapeModes) {
    const std::optional<Spelling> spelling = spell(meaning, writer);
    if (!spelling) continue;
    const std::string name(name_of(writer));
    the_case.inputs.push_back({name, spelling_to_tensor(*spelling)});
    add_observed_step(the_case, {"SaveShape", {{"mode", name}}, {name}, {name + "_bytes"}});
    for (const ShapeMode reader : kShapeModes) {
      const std::string mode(name_of(reader));
      add_observed_step(
          the_case,
          {"LoadShape", {{"mode", mode}}, {name + "_bytes"}, {formatted("{}_as_{}", name, mode)}});
    }
  }
  return the_case;
}

std::optional<Failure> check_shape_step(const Trace& trace, const Step& step) {
  if (step.op != "LoadShape") {
    const Spelling meaning = meaning_saved_by(trace, step);
    return trace.check_save(
        step, [&](const Step& other) { return meaning_saved_by(trace, other) == meaning; });
  }
  const Step& save = trace.saver_of(step);
  const Value& loaded = trace.output(step);
  const std::optional<Spelling> expected =
      spell(meaning_saved_by(trace, save), parse_shape_mode(mode_name(step)));
  if (!expected) return expect_refusal(step, loaded, "that mode cannot spell the shape");

  const Tensor wanted = spelling_to_tensor(*expected);
  const auto* tensor = std::get_if<Tensor>(&loaded);
  if (tensor != nullptr && same_contents(*tensor, wanted)) return std::nullopt;
  const auto* refusal = std::get_if<Refusal>(&loaded);
  const bool is_spelling = tensor != nullptr && tensor->dtype() == DType::int64;
  return Failure{
      refusal != nullptr ? Kind::error : Kind::state,
      formatted("saved in {} mode and loaded in {} mode, ndim and extents should be {}, not {}",
                mode_name(save), mode_name(step), bracketed(wanted.integers()),
                refusal != nullptr ? "refused: " + refusal->message
                : is_spelling      ? bracketed(tensor->integers())
                                   : "missing")};
}

}  // namespace

Property shape_round_trip() {
  return {
      .name = "shape_round_trip",
      .claim = "a shape saved in either mode has the same bytes, and the same meaning in either",
      .subject = Subject::state,
      .dtypes = kCommonDTypes,
      .hooks = "SaveShape LoadShape",
      .draw = draw_shape_case,
      .check = [](const Case& the_case, Backend& backend) {
        return check_each_step(the_case, backend, check_shape_step);
      }};
}

}  // namespace tensorvet
