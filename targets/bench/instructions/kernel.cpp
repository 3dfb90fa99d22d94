#include "targets/bench/instructions/kernel.hpp"

#include <cstdlib>

#include "base/files.hpp"
#include "properties/tests/gpu/instructions/samples.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

constexpr std::string_view kKernel = R"(.version 8.7
.target sm_{}
.address_size 64
.visible .entry run(.param .u64 words) {{
.reg .b64 at, stride;
.reg .b32 index, size, flag;
ld.param.u64 at, [words];
mov.u32 index, %ctaid.x;
mov.u32 size, %ntid.x;
mov.u32 flag, %tid.x;
mad.lo.u32 index, index, size, flag;
mad.wide.u32 at, index, 8, at;
mov.u32 index, %nctaid.x;
mul.lo.u32 size, size, index;
mul.wide.u32 stride, size, 8;
{}ret;
}}
)";
constexpr std::string_view kNextColumn = "add.u64 at, at, stride;\n";

bool is_predicate(ptx::Type type) { return type.kind == ptx::Type::Kind::predicate; }

std::string declaration(int operand, ptx::Type type) {
  if (is_predicate(type)) return formatted(".reg .pred r{};\n", operand);
  return formatted(".reg .b{} r{};\n", 8 * type.bytes, operand);
}

std::string load(int operand, ptx::Type type) {
  if (is_predicate(type))
    return formatted("ld.b32 flag, [at];\nsetp.ne.b32 r{}, flag, 0;\n", operand);
  return formatted("ld.b{} r{}, [at];\n", 8 * type.bytes, operand);
}

std::string store(int operand, ptx::Type type) {
  if (is_predicate(type))
    return formatted("selp.b32 flag, 1, 0, r{};\nst.b32 [at], flag;\n", operand);
  return formatted("st.b{} [at], r{};\n", 8 * type.bytes, operand);
}

std::string statement(const Form& form) {
  Strings results;
  Strings sources;
  for (int i = 0; i < form.results + form.sources; ++i)
    (i < form.results ? results : sources).push_back(formatted("r{}", i));
  if (mnemonic_of(form) == "lop3") sources[3] = std::to_string(kSampledTable);
  const auto list = [&](const Strings& names, std::string_view separator) {
    return mnemonic_of(form) == "mov" && names.size() > 1 ? "{" + joined(names) + "}"
                                                          : joined(names, separator);
  };
  return formatted("{} {}, {};\n", form.opcode, list(results, "|"), list(sources, ", "));
}

std::string body(const Form& form) {
  const Arithmetic arithmetic = arithmetic_of(form);
  const std::vector<ptx::Type>& types = arithmetic.types;
  std::string text;
  for (int i = 0; i < std::ssize(types); ++i) text += declaration(i, types[i]);
  for (int i = form.results; i < std::ssize(types); ++i) (text += load(i, types[i])) += kNextColumn;
  if (arithmetic.has_carry)
    (text += "ld.b32 flag, [at];\nadd.cc.u32 flag, flag, -1;\n") += kNextColumn;
  text += statement(form);
  for (int i = 0; i < form.results; ++i) (text += store(i, types[i])) += kNextColumn;
  if (arithmetic.has_carry) text += "addc.u32 flag, 0, 0;\nst.b32 [at], flag;\n";
  return text;
}

}  // namespace

std::optional<std::string> assemble_kernel(const Form& form, int architecture) {
  const auto folder = temporary_folder();
  write_file(*folder / "run.ptx", formatted(kKernel, architecture, body(form)));
  const std::string command = formatted("cd {} && ptxas -arch=sm_{} run.ptx -o run.cubin 2>errors",
                                        shell_word(folder->string()), architecture);
  const int status = std::system(command.c_str());
  if (status == 0) return read_file(*folder / "run.cubin", 1 << 20);
  const std::string errors = read_file(*folder / "errors", 1 << 20);
  if (errors.find("requires .target") != std::string::npos) return std::nullopt;
  fail("{}", errors);
}

}  // namespace tensorvet::gpu::arithmetic
