#include "gpu/build/adjust_ir.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tensorvet {
namespace {

constexpr std::string_view kHelpers = R"(
declare void @tensorvet_cuda_host_misaligned(ptr, i64)

define internal void @tensorvet.require_alignment(ptr %address, i64 %bytes) alwaysinline {
  %number = ptrtoint ptr %address to i64
  %rest = urem i64 %number, %bytes
  %is_aligned = icmp eq i64 %rest, 0
  br i1 %is_aligned, label %done, label %report
report:
  notail call void @tensorvet_cuda_host_misaligned(ptr %address, i64 %bytes)
  br label %done
done:
  ret void
}
)";

std::string shift_helper(std::string_view shift) {
  return formatted(R"(
define internal i32 @tensorvet.{0}(i32 %value, i32 %count) alwaysinline {{
  %shifted = {0} i32 %value, %count
  %is_within = icmp ult i32 %count, 32
  %result = select i1 %is_within, i32 %shifted, i32 0
  ret i32 %result
}}
)",
                   shift);
}

// The ", !dbg !7" that gives an instruction its line.
std::string_view place_of(std::string_view line) {
  return line.substr(std::min(line.find(", !dbg "), line.size()));
}

// call void @llvm.memcpy.p0.p0.i64(ptr align 16 %4, ptr align 16 %9, i64 16, i1 false)
std::string with_alignment_checks(std::string_view line) {
  const auto operands = split(line.substr(line.find('(') + 1), ", ");
  std::string_view place = place_of(line);
  place = place.substr(0, place.find(',', 1));
  std::string checks;
  for (const std::string_view operand : std::span(operands).first(2)) {
    const auto words = split(operand, " ");
    if (words.size() != 4 || words[1] != "align" || !words[3].starts_with('%')) continue;
    checks += formatted("  call void @tensorvet.require_alignment(ptr {}, i64 {}){}\n", words[3],
                        words[2], place);
  }
  return checks.append(line);
}

std::string adjusted(std::string_view line) {
  if (line.starts_with("  call void @llvm.memcpy.")) return with_alignment_checks(line);
  if (!line.starts_with("  %")) return std::string(line);
  const std::string_view place = place_of(line);
  const std::string_view instruction = line.substr(0, line.size() - place.size());
  const auto words = split(instruction.substr(2), " ");
  // %3 = alloca [8 x i16], align 2
  if (words.size() > 4 && words[2] == "alloca" && words.back().size() == 1) {
    return formatted("{}16{}", instruction.substr(0, instruction.size() - 1), place);
  }
  // %5 = shl i32 1, %4
  if (words.size() == 6 && (words[2] == "shl" || words[2] == "lshr") && words[3] == "i32" &&
      words[5].starts_with('%')) {
    return formatted("  {} = call i32 @tensorvet.{}(i32 {} i32 {}){}", words[0], words[2], words[4],
                     words[5], place);
  }
  return std::string(line);
}

}  // namespace

std::string adjusted_for_gpu(std::string_view llvm_ir) {
  return joined(split(llvm_ir, "\n"), "\n", adjusted).append(kHelpers) + shift_helper("shl") +
         shift_helper("lshr");
}

}  // namespace tensorvet
