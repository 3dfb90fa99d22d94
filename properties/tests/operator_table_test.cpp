#include <cstdlib>

#include "ops/registry.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

std::string dtypes_text(DTypeSet dtypes) {
  if (dtypes == kCommonDTypes) return "all";
  if (dtypes == kAllDTypes) return "all, " + joined(kFloat8s.names());
  if (dtypes == kNumbers) return "numbers";
  const bool has_floats = (dtypes & kFloats) == kFloats;
  Strings names(has_floats ? 1 : 0, "floats");
  for (const DType dtype : dtypes.members()) {
    if (!has_floats || !is_float(dtype)) names.emplace_back(name_of(dtype));
  }
  return joined(names);
}

std::string row_of(const Operator& op) {
  const auto operand_text = [](const Operand& operand) {
    constexpr std::array kMarks{"", "?", "..."};
    return formatted("{}{}", operand.name, kMarks.at(static_cast<size_t>(operand.arity)));
  };
  const auto attribute_text = [](const AttributeSpec& spec) {
    if (!spec.fallback) return std::string(spec.name);
    const auto* real = std::get_if<double>(&*spec.fallback);
    return formatted("{}={}", spec.name,
                     real != nullptr ? formatted("{:g}", *real) : to_string(*spec.fallback));
  };
  return formatted("| {} | {} | {} | {} |\n", op.name, joined(op.operands, ", ", operand_text),
                   joined(op.attributes, ", ", attribute_text), dtypes_text(op.dtypes));
}

TEST(Docs, TheOperatorTableIsTheRegistrys) {
  constexpr std::string_view kRule = "|---|---|---|---|\n";
  const Path path = Path(TENSORVET_TESTS_DIR) / "../../docs/operators.md";
  const std::string page = read_file(path, UINT32_MAX);
  Strings rows;
  for (const Operator& op : all_operators()) rows.push_back(row_of(op));
  std::ranges::sort(rows);
  const std::string expected = page.substr(0, page.rfind(kRule) + kRule.size()) + joined(rows, "");
  if (std::getenv("TENSORVET_REWRITE_DOCS") != nullptr) write_file(path, expected);
  EXPECT_EQ(read_file(path, UINT32_MAX), expected) << "Run this with TENSORVET_REWRITE_DOCS=1.";
}

}  // namespace
}  // namespace tensorvet
