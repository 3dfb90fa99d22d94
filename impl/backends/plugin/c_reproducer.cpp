#include "backends/plugin/c_reproducer.hpp"

#include <algorithm>

#include "backends/plugin/arguments.hpp"
#include "case/cost.hpp"
#include "case/expect.hpp"
#include "ops/core/registry.hpp"
#include "runner/c_source.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kMostElementsInTheSource = 1 << 22;

std::string c_integers(const Dims& values) {
  return formatted("(int64_t[]){{{}}}", values.empty() ? "0" : joined(values));
}

std::string c_tensor(const Tensor& tensor, const std::string& data) {
  const DLDataType type = dl_type_of(tensor.dtype());
  return formatted("&(DLTensor){{{}, {{kDLCPU, 0}}, {}, {{{}, {}, 1}}, {}, {}, 0}}", data,
                   tensor.rank(), type.code, type.bits, c_integers(tensor.dims()),
                   c_integers(tensor.strides()));
}

std::string c_attribute(const Attributes::Entry& entry) {
  const auto& [name, value] = entry;
  std::string fields;
  if (const auto* integer = std::get_if<int64_t>(&value))
    fields = formatted("INTEGER, .integer = {0}, .real = {0}", *integer);
  if (const auto* real = std::get_if<double>(&value)) fields = "REAL, .real = " + c_real(*real);
  if (const auto* text = std::get_if<std::string>(&value))
    fields = formatted("STRING, .string = \"{}\"", c_text(*text));
  if (const auto* list = std::get_if<Dims>(&value))
    fields = formatted("INTEGERS, .count = {}, .integers = {}", list->size(), c_integers(*list));
  if (const auto* list = std::get_if<Reals>(&value))
    fields = formatted("REALS, .count = {}, .reals = (double[]){{{}}}", list->size(),
                       joined(*list, ", ", c_real));
  if (const auto* list = std::get_if<Strings>(&value)) {
    const auto quoted = [](const std::string& it) { return formatted("\"{}\", ", c_text(it)); };
    fields = formatted("STRINGS, .count = {}, .strings = (const char*[]){{{}NULL}}", list->size(),
                       joined(*list, "", quoted));
  }
  if (const auto* literal = std::get_if<Literal>(&value)) {
    const Tensor tensor = literal->tensor.copy();
    fields =
        "TENSOR, .tensor = " +
        c_tensor(tensor, formatted("({}[]){{{}}}", c_type(tensor.dtype()), c_elements(tensor)));
  }
  return formatted("{{\"{}\", TENSORVET_{}}}", c_text(name), fields);
}

std::string c_item(const Tensor& tensor) {
  const Tensor shown = tensor.dtype() == DType::bfloat16
                           ? Tensor::from_reals(DType::float32, tensor.dims(), tensor.reals())
                           : tensor;
  return formatted("({}[]){{{}}}[i]", c_type(shown.dtype()), c_elements(shown));
}

std::string c_check(const Claim::Output& output, const std::string& data, bool signs) {
  const std::string actual =
      output.dtype == DType::bfloat16
          ? formatted("(union {{ uint32_t bits; float x; }}){{(uint32_t)({})[i] << 16}}.x", data)
          : formatted("({})[i]", data);
  std::string differs = formatted("differs(i, {}, {}, (double[]){{{}}}[i], {})", actual,
                                  c_item(output.expected), c_elements(output.bound), signs ? 1 : 0);
  for (const Tensor& other : output.others)
    differs += formatted(" &&\n             differs(i, {}, {}, 0, 0)", actual, c_item(other));
  return formatted("  for (int i = 0; i < {}; ++i)\n    wrong |= {};\n", output.expected.size(),
                   differs);
}

constexpr std::string_view kPreamble = R"(#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tensorvet_plugin.h>

static tensorvet_binding bindings[1024], *next = bindings;
static void bind(tensorvet_registry* r, const tensorvet_binding* it) { *next++ = *it; }
static void hook(tensorvet_registry* r, const tensorvet_hook* it) {}
static const char* setting(tensorvet_registry* r, const char* key) { return getenv(key); }
static int differs(int i, long double x, long double expected, double bound, int signs) {
  printf("[%d] is %.21Lg, expected %.21Lg +- %g\n", i, x, expected, bound);
  if (isinf(bound) || (isnan(x) && isnan(expected))) return 0;
  return x == expected ? signs && !signbit(x) != !signbit(expected) : !(fabsl(x - expected) <= bound);
}
)";

// For a finding of memory.
constexpr std::string_view kGuards = R"(static void* guarded(const void* data, size_t size) {
  return memcpy((char*)memset(malloc(size + 512), 0xcb, size + 512) + 256, data, size);
}
static int touched(const char* name, const void* data, const void* before, size_t size) {
  const char *now = data, *then = guarded(before ? before : data, size);
  return memcmp(now - 256, then - 256, size + 512) && printf("a wrong write in or around %s\n", name);
}
)";

constexpr std::string_view kOpening = R"(
int main(void) {
  tensorvet_register(&(tensorvet_registry){bind, hook, setting});
)";

}  // namespace

std::string c_reproducer(const Case& the_case, const Claim& claim, size_t binding,
                         std::string_view versions) {
  if (claim.failure.is_of_typical_error()) throw Unsupported("no one element shows it");
  if (input_elements(the_case) > kMostElementsInTheSource ||
      cost_of(the_case).largest > kMostElementsInTheSource)
    throw Unsupported("its tensors are too large");
  const Step& step = the_case.steps.front();
  const CaseTypes types(the_case, Knowledge::full);
  const bool is_guarded = claim.failure.kind == Kind::memory;
  std::string text = formatted(
      "// {}: {}\n// cc reproduce.c -I HEADER_FOLDER ./PLUGIN.so -lm && ./a.out; settings come "
      "from the environment.\n{}{}{}",
      c_text(versions), c_text(claim.failure.summary), kPreamble, is_guarded ? kGuards : "",
      kOpening);
  std::string checks;
  // Returns the C for the memory that the plugin is to get.
  const auto guard = [&](const std::string& array, const Tensor& tensor, bool may_change) {
    if (!is_guarded) return array;
    const int64_t size = tensor.size() * size_of(tensor.dtype());
    text += formatted("  {}* guarded_{} = guarded({}, {});\n", c_type(tensor.dtype()), array, array,
                      size);
    checks += formatted("  wrong |= touched(\"{0}\", guarded_{0}, {1}, {2});\n", array,
                        may_change ? "NULL" : array, size);
    return "guarded_" + array;
  };
  Strings storages;
  std::map<std::string, std::pair<Tensor, std::string>> values;  // With the C for their data.
  const auto add = [&](const std::string& name, const Tensor& tensor, const std::string& array) {
    const int64_t offset = tensor.offset();
    values.emplace(name,
                   std::pair(tensor, offset == 0 ? array : formatted("{} + {}", array, offset)));
  };
  for (size_t i = 0; i < the_case.inputs.size(); ++i) {
    const Input& input = the_case.inputs[i];
    const auto& [name, tensor] = std::tie(input.name, input.tensor);
    storages.push_back(formatted("in{}", i));
    if (storage_owner(the_case, i) == i) {
      text += formatted("  static {} {}[] = {{{}}};\n", c_type(tensor.dtype()), storages[i],
                        c_elements(tensor.whole_storage()));
      storages[i] = guard(storages[i], tensor.whole_storage(), !step.in_place.empty());
    }
    add(name, tensor, storages[storage_owner(the_case, i)]);
  }
  Strings outputs;
  for (const std::string& name : step.outputs) {
    const std::string key = name.empty() ? formatted(" {}", outputs.size()) : name;
    if (step.in_place.contains(name)) {
      values.emplace(key, values.at(step.in_place.at(name)));
    } else {
      const TensorType type = step.body
                                  ? types.of(name)
                                  : infer(operator_named(step.op), types.inputs_of(step),
                                          step.attributes, step.outputs.size())[outputs.size()];
      const Tensor blank(type.dtype, type.shape.extents());
      const std::string array = formatted("out{}", outputs.size());
      text += formatted("  static {0} {1}[{2}];\n  memset({1}, {3:#x}, sizeof {1});\n",
                        c_type(type.dtype), array, std::max<int64_t>(blank.size(), 1), kPoisonByte);
      add(key, blank, guard(array, blank, true));
    }
    outputs.push_back(key);
  }
  const auto tensors = [&](const Strings& names) {
    return formatted("{}, (const DLTensor*[]){{{}}}", names.size(),
                     joined(names, ",\n      ", [&](const std::string& name) {
                       if (name.empty()) return std::string("NULL");
                       return c_tensor(values.at(name).first, values.at(name).second);
                     }));
  };
  const Attributes attributes = types.attributes_of(step);
  text += formatted(
      "  tensorvet_call call = {{\"{}\",\n    {},\n    {},\n"
      "    {{{}, (tensorvet_attribute[]){{{}}}}}, NULL, bindings[{}].context}};\n"
      "  int wrong = bindings[{}].run(&call) != TENSORVET_OK;\n"
      "  if (wrong) return puts(call.message ? call.message : \"refused\"), 1;\n",
      step.op, tensors(step.inputs), tensors(outputs), attributes.size(),
      joined(attributes, ", ", c_attribute), binding, binding);
  for (const Claim::Output& output : claim.outputs) {
    const auto& [tensor, data] = values.at(output.name);
    if (output.expected.dims() != tensor.dims()) throw Unsupported("its tensors are too large");
    text += c_check(output, data, claim.failure.signature == "sign of zero");
  }
  return text + checks + "  return wrong;\n}\n";
}

}  // namespace tensorvet
