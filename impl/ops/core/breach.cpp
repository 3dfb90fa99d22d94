#include "ops/core/breach.hpp"

#include <algorithm>

#include "ops/core/operator.hpp"

namespace tensorvet {
namespace {

using Offence = std::optional<std::string>;

constexpr int64_t kMaxBreachedElements = 100'000;

// Ones, which are valid as data, as a divisor and as a scale.
Tensor ones(DType dtype, const Dims& dims) {
  const uint64_t one = is_float(dtype) ? float_format(dtype).encode(1) : 1;
  return Tensor::from_bits(dtype, dims, std::vector<uint64_t>(element_count(dims), one));
}

Breach retyped(size_t input, DType dtype, std::string_view rule) {
  return {rule, [=](Arguments& call) -> Offence {
            Tensor* tensor = call.input(input);
            if (tensor == nullptr || tensor->dtype() == dtype) return std::nullopt;
            *tensor = ones(dtype, tensor->dims());
            return std::string(name_of(dtype));
          }};
}

void add_operand_breaches(const Operator& op, size_t input, std::vector<Breach>& all) {
  const Operand& operand = op.operand_at(input);
  const bool is_data = operand.role == Operand::Role::data;
  if (operand.arity != Operand::Arity::optional && input < op.operands.size()) {
    all.push_back({"is required", [input, name = operand.name](Arguments& call) -> Offence {
                     call.inputs[input].reset();
                     return std::string(name);
                   }});
  }
  for (const DType dtype : {DType::boolean, DType::float64, DType::uint16, DType::float8_e5m2}) {
    if ((is_data ? op.dtypes : operand.dtypes).contains(dtype)) continue;
    all.push_back(retyped(input, dtype, "must be one of"));
    break;
  }
  const auto is_earlier_data = [&](size_t i) {
    return op.operand_at(i).role == Operand::Role::data;
  };
  if (is_data && input > 0 && is_earlier_data(input - 1) && op.dtypes.members().size() > 1) {
    all.push_back(retyped(input, op.dtypes.members().front(), "must share a dtype"));
  }
  if (operand.is_scalar)
    all.push_back(breach::rank(input, is_data && !op.elementwise ? 2 : 1, "must be a scalar"));
  if (operand.role == Operand::Role::steering)
    all.push_back(breach::rank(input, 2, "must have rank 1"));
}

void add_attribute_breaches(const AttributeSpec& spec, std::vector<Breach>& all) {
  const Attribute mistyped = spec.type == AttributeType::string ? Attribute(7) : Attribute("seven");
  all.push_back(breach::attribute(spec.name, mistyped, name_of(spec.type)));
  if (spec.is_flag) all.push_back(breach::attribute(spec.name, 2, "must be 0 or 1"));
  if (!spec.words.empty()) all.push_back(breach::attribute(spec.name, "other", "must be one of"));
  if (spec.type == AttributeType::real)
    all.push_back(breach::attribute(spec.name, 1e39, "beyond float32"));
}

}  // namespace

Tensor* Arguments::input(size_t position) {
  if (position >= inputs.size()) return nullptr;
  std::optional<Tensor>& tensor = inputs[position];
  return tensor ? &*tensor : nullptr;
}

Breach Breach::when(bool (*applies)(Arguments&)) const {
  return {rule, [applies, inner = commit](Arguments& call) {
            return applies(call) ? inner(call) : std::nullopt;
          }};
}

bool has_results(Arguments& call) {
  return std::ranges::all_of(call.inputs,
                             [](const std::optional<Tensor>& x) { return !x || x->size() > 0; });
}

std::vector<Breach> all_breaches(const Operator& op) {
  std::vector<Breach> all{{"has no attribute", [](Arguments& call) -> Offence {
                             call.attributes.set("colour", 1);
                             return "colour";
                           }}};
  if (!op.is_variadic()) {
    all.push_back({"takes at most", [most = op.operands.size()](Arguments& call) -> Offence {
                     call.inputs.resize(most);
                     call.inputs.emplace_back(ones(DType::float32, {}));
                     return formatted("not {}", most + 1);
                   }});
  }
  for (size_t input = 0; input < op.operands.size() + (op.is_variadic() ? 1 : 0); ++input)
    add_operand_breaches(op, input, all);
  for (const AttributeSpec& spec : op.attributes) add_attribute_breaches(spec, all);
  all.insert(all.end(), op.breaches.begin(), op.breaches.end());
  return all;
}

namespace breach {

Breach attribute(std::string_view name, const Attribute& value, std::string_view rule) {
  return {rule, [=](Arguments& call) -> Offence {
            call.attributes.set(name, value);
            return to_string(value);
          }};
}

Breach missing_attribute(std::string_view name) {
  return {"is required", [=](Arguments& call) -> Offence {
            call.attributes.erase(name);
            return std::string(name);
          }};
}

Breach first_entry(std::string_view name, int64_t value, std::string_view rule) {
  return {rule, [=](Arguments& call) -> Offence {
            Dims list = call.attributes.has(name) ? call.attributes.get<Dims>(name) : Dims{};
            if (list.empty()) return std::nullopt;
            list.front() = value;
            call.attributes.set(name, list);
            return std::to_string(value);
          }};
}

Breach extra_entry(std::string_view name) {
  return {"entries", [=](Arguments& call) -> Offence {
            if (!call.attributes.has(name)) return std::nullopt;
            Dims list = call.attributes.get<Dims>(name);
            list.push_back(list.back());
            call.attributes.set(name, list);
            return bracketed(list);
          }};
}

Breach axis() { return attribute("axis", -40, "out of range"); }

Breach first_element(size_t input, int64_t value, std::string_view rule) {
  return {rule, [=](Arguments& call) -> Offence {
            Tensor* tensor = call.input(input);
            if (tensor == nullptr || tensor->size() == 0 || is_float(tensor->dtype()) ||
                value < lowest_integer(tensor->dtype()))
              return std::nullopt;
            std::vector<uint64_t> bits = tensor->bits();
            bits.front() = truncate_bits(tensor->dtype(), value);
            *tensor = Tensor::from_bits(tensor->dtype(), tensor->dims(), bits);
            return std::to_string(value);
          }};
}

Breach repeated_axis(size_t input) {
  return {"named twice", [=](Arguments& call) -> Offence {
            const Tensor* axes = call.input(input);
            if (axes == nullptr || axes->size() < 2) return std::nullopt;
            return first_element(input, axes->integers().back(), "").commit(call);
          }};
}

Breach longer(size_t input, int64_t axis, std::string_view rule) {
  return {rule, [=](Arguments& call) -> Offence {
            Tensor* tensor = call.input(input);
            if (tensor == nullptr || axis >= tensor->rank() || axis < -tensor->rank())
              return std::nullopt;
            int64_t longest = 0;
            for (const std::optional<Tensor>& each : call.inputs) {
              if (each && each->rank() > 0)
                longest = std::max(longest, std::ranges::max(each->dims()));
            }
            Dims dims = tensor->dims();
            dims[axis < 0 ? axis + tensor->rank() : axis] = 2 * longest + 41;
            if (element_count(dims) > kMaxBreachedElements) return std::nullopt;
            *tensor = ones(tensor->dtype(), dims);
            return std::to_string(2 * longest + 41);
          }};
}

Breach rank(size_t input, int64_t rank, std::string_view rule) {
  return {rule, [=](Arguments& call) -> Offence {
            Tensor* tensor = call.input(input);
            if (tensor == nullptr) return std::nullopt;
            Dims dims = tensor->dims();
            dims.resize(rank, 1);
            if (element_count(dims) > kMaxBreachedElements) return std::nullopt;
            *tensor = ones(tensor->dtype(), dims);
            return bracketed(dims);
          }};
}

Breach no_broadcast(size_t input, size_t other) {
  return {"broadcast", [=](Arguments& call) -> Offence {
            const Tensor* fixed = call.input(other);
            if (fixed == nullptr || fixed->rank() == 0 || fixed->dims().back() == 1)
              return std::nullopt;
            return longer(input, -1, "").commit(call);
          }};
}

}  // namespace breach
}  // namespace tensorvet
