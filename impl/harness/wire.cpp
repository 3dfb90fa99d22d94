#include "harness/wire.hpp"

#include "harness/expect.hpp"
#include "harness/mapped_storage.hpp"
#include "ops/registry.hpp"

namespace tensorvet {
namespace {

enum class ReplyTag : uint8_t { values, unsupported, fault };

class Encoder {
 public:
  Encoder() { out_.reserve(1000); }  // Enough for most messages.

  void number(int64_t value) { out_.write<int64_t>(value); }
  void real(double value) { out_.write<double>(value); }
  void text(std::string_view value) { out_.write_string(value); }
  void dims(const Dims& values) {
    list(values, [&](int64_t value) { number(value); });
  }
  void texts(const Strings& values) {
    list(values, [&](const std::string& value) { text(value); });
  }

  template <class Range, class Each>
  void list(const Range& items, Each each) {
    number(std::ssize(items));
    for (const auto& item : items) each(item);
  }

  void attributes(const Attributes& all) {
    list(all, [&](const Attributes::Entry& entry) {
      const auto& [name, value] = entry;
      text(name);
      number(static_cast<int64_t>(type_of(value)));
      switch (type_of(value)) {
        case AttributeType::integer: return number(std::get<int64_t>(value));
        case AttributeType::real: return real(std::get<double>(value));
        case AttributeType::string: return text(std::get<std::string>(value));
        case AttributeType::integers: return dims(std::get<Dims>(value));
        case AttributeType::strings: return texts(std::get<Strings>(value));
        case AttributeType::reals:
          return list(std::get<Reals>(value), [&](double each) { real(each); });
        case AttributeType::tensor: return tensor(std::get<Literal>(value).tensor);
      }
    });
  }

  void whole_case(const Case& the_case) {
    text(the_case.property);
    number(static_cast<int64_t>(the_case.variant));
    size_t position = 0;
    list(the_case.inputs, [&](const Input& input) {
      const Tensor& tensor = input.tensor;
      const size_t owner = storage_owner(the_case, position);
      text(input.name);
      text(name_of(tensor.dtype()));
      dims(tensor.dims());
      dims(tensor.strides());
      number(tensor.offset());
      number(static_cast<int64_t>(owner));
      if (owner == position++) storage(tensor.storage());
      // 0 undeclared, 1 of unknown rank, 2 with extents.
      number(!input.declared ? 0 : input.declared->has_rank() ? 2 : 1);
      if (input.declared && input.declared->has_rank()) dims(input.declared->extents());
      number(input.constant ? 1 : 0);
    });
    list(the_case.steps, [&](const Step& each) { step(each); });
    texts(the_case.observe);
    texts(the_case.refusal);
    number(the_case.opset);
    list(the_case.seen, [&](const auto& entry) {
      text(entry.first);
      type(entry.second);
    });
    // 0 plain steps, 1 a fused call, 2 one whose ties are free.
    number(!the_case.fused ? 0 : the_case.fused->has_free_ties ? 2 : 1);
    if (!the_case.fused) return;
    step(the_case.fused->call);
    text(name_of(the_case.fused->dtype));
    attributes(the_case.fused->extents);
  }

  // A path, and then either a place in that file or, if the path is empty, the bytes.
  void storage(const std::shared_ptr<Storage>& it) {
    const FilePlace* place = place_of(it);
    text(place == nullptr ? "" : place->path);
    if (place == nullptr) return text(text_of(it->bytes()));
    number(place->offset);
    number(place->size);
  }

  void step(const Step& it) {
    text(it.op);
    attributes(it.attributes);
    texts(it.inputs);
    texts(it.outputs);
    list(it.in_place, [&](const auto& pair) {
      text(pair.first);
      text(pair.second);
    });
    texts(it.heads);
    texts(it.gradients);
  }

  void type(const TensorType& it) {
    text(name_of(it.dtype));
    dims(it.shape.is_known() ? it.shape.extents() : Dims{Shape::kUnknown});
  }

  // As an operator's would be, were it one with no defaults and nothing that steers.
  void definition(const Fusion& fused, const CaseTypes& types) {
    text(name_of(fused.dtype));
    dims(Dims(fused.call.inputs.size()));
    attributes(fused.call.attributes);
    list(fused.call.attributes, [&](const Attributes::Entry& entry) { text(entry.first); });
    list(fused.call.outputs, [&](const std::string& name) { type(types.of(name)); });
  }

  void definition(const Operator& op, const Step& step, const CaseTypes& types) {
    text(name_of(types.data_dtype(step)));
    Dims steering(std::max(op.operands.size(), step.inputs.size()));
    for (size_t i = 0; i < steering.size(); ++i) {
      steering[i] = op.operand_at(i).decides_shape() ? 1 : 0;
    }
    dims(steering);
    const InputTypes inputs = types.inputs_of(step);
    attributes(with_defaults(op, inputs, step.attributes));

    Strings changed;
    for (const auto& [name, given] : step.attributes) {
      Attributes others = step.attributes;
      others.erase(name);
      const Attributes defaults = with_defaults(op, inputs, others);
      const Attribute* usual = defaults.find(name);
      if (usual == nullptr || *usual != given) changed.push_back(name);
    }
    texts(changed);
    list(step.outputs, [&](const std::string& name) {
      type(types.of(name.empty() ? step.outputs.front() : name));
    });
  }

  void value(const Value& held) {
    number(static_cast<int64_t>(held.index()));
    if (const auto* dense = std::get_if<Tensor>(&held)) tensor(*dense);
    if (const auto* sparse = std::get_if<SparseTensor>(&held)) {
      text(name_of(sparse->type()));
      dims(sparse->dims());
      tensor(sparse->values());
      list(sparse->index_arrays(), [&](const Tensor& each) { tensor(each); });
    }
    if (const auto* bytes = std::get_if<Bytes>(&held)) text(text_of(*bytes));
    if (const auto* refusal = std::get_if<Refusal>(&held)) {
      text(refusal->message);
      text(refusal->traceback);
    }
  }

  void failure(const Failure& it) {
    text(name_of(it.kind));
    text(it.summary);
    text(it.signature);
    number(it.cost_a_worker ? 1 : 0);
  }

  void pairs(const std::map<int64_t, int64_t>& numbers) {
    list(numbers, [&](const auto& entry) {
      number(entry.first);
      number(entry.second);
    });
  }

  void attribute_limits(const AttributeLimits& limits) {
    list(limits, [&](const auto& entry) {
      text(entry.first);
      texts(entry.second);
    });
  }

  void support(const OperatorSupport& it) {
    text(it.op);
    texts(it.dtypes.names());
    text(name_of(it.arithmetic.accumulate));
    real(it.arithmetic.ulps);
    number(it.arithmetic.flush_to_zero ? 1 : 0);
    number(it.arithmetic.tf32 ? 1 : 0);
    number(it.arithmetic.has_free_ties ? 1 : 0);
    number(it.limits.min_rank);
    number(it.limits.max_rank);
    number(it.limits.multiple);
    pairs(it.limits.multiples);
    number(it.limits.empty ? 1 : 0);
    number(it.limits.broadcast ? 1 : 0);
    number(static_cast<int64_t>(it.limits.layouts));
    attribute_limits(it.limits.attributes);
    number(static_cast<int64_t>(it.limits.writable));
    pairs(it.limits.overwrites);
    dims(it.limits.no_gradient);
    text(it.spec);
  }

  Bytes take() { return out_.take(); }

  void tensor(const Tensor& dense) {
    text(name_of(dense.dtype()));
    dims(dense.dims());
    text(text_of(dense.plain().storage()->bytes()));
  }

 private:
  ByteWriter out_;
};

class Decoder {
 public:
  explicit Decoder(ByteView message) : in_(message) {}

  int64_t number() { return in_.read<int64_t>("a number"); }
  bool flag() { return tag(2) == 1; }
  double real() { return in_.read<double>("a real number"); }
  std::string text() { return in_.read_string("a string"); }
  DType dtype() { return parse_dtype(text()); }
  Dims dims() {
    return list([&] { return number(); });
  }
  Strings texts() {
    return list([&] { return text(); });
  }

  // In [0, count).
  size_t tag(size_t count) {
    const auto value = in_.read<uint64_t>("a tag");
    if (value >= count) in_.reject("a tag", formatted("is {}, not below {}", value, count));
    return value;
  }

  template <class Each>
  void repeat(Each each) {
    for (uint64_t left = in_.read_count(sizeof(int64_t), "a list"); left > 0; --left) each();
  }

  template <class Each>
  std::vector<std::invoke_result_t<Each>> list(Each each) {
    std::vector<std::invoke_result_t<Each>> items;
    repeat([&] { items.push_back(each()); });
    return items;
  }

  std::shared_ptr<Storage> storage() {
    if (std::string path = text(); !path.empty())
      return map_storage({std::move(path), number(), number()});
    auto storage = std::make_shared<Storage>(in_.read_count(1, "a storage"));
    in_.read_into(storage->bytes(), "a storage");
    return storage;
  }

  Attribute attribute() {
    switch (static_cast<AttributeType>(tag(std::variant_size_v<Attribute>))) {
      case AttributeType::integer: return number();
      case AttributeType::real: return real();
      case AttributeType::string: return text();
      case AttributeType::integers: return dims();
      case AttributeType::reals: return list([&] { return real(); });
      case AttributeType::tensor: return Literal{tensor()};
      case AttributeType::strings: break;
    }
    return texts();
  }

  Input input(const std::vector<Input>& earlier) {
    std::string name = text();
    const DType type = dtype();
    Dims extents = dims();
    Dims strides = dims();
    const int64_t offset = number();
    const size_t owner = tag(earlier.size() + 1);
    Input result{std::move(name),
                 {type, std::move(extents), std::move(strides), offset,
                  owner < earlier.size() ? earlier[owner].tensor.storage() : storage()}};
    if (const size_t declared = tag(3); declared != 0) {
      result.declared = declared == 1 ? Shape::unknown_rank() : Shape(dims());
    }
    result.constant = flag();
    return result;
  }

  Attributes attributes() {
    Attributes all;
    repeat([&] {
      const std::string name = text();
      all.set(name, attribute());
    });
    return all;
  }

  Step step() {
    Step result{text(), attributes()};
    result.inputs = texts();
    result.outputs = texts();
    repeat([&] {
      const std::string output = text();
      result.in_place[output] = text();
    });
    result.heads = texts();
    result.gradients = texts();
    return result;
  }

  Failure failure() {
    Failure result{parse_kind(text()), text(), text(), "", flag()};
    if (result.signature.empty()) result.signature = signature_of(result.summary);
    return result;
  }

  Value value() {
    switch (tag(std::variant_size_v<Value>)) {
      case 0: return LeftOff{};
      case 1: return tensor();
      case 2: {
        const std::string bytes = text();
        return Bytes(bytes.begin(), bytes.end());
      }
      case 3: return Refusal{text(), text()};
      case 4:
        return SparseTensor{parse_storage_type(text()), dims(), tensor(),
                            list([&] { return tensor(); })};
      default: return Handle{};
    }
  }

  DTypeSet dtypes() {
    DTypeSet set;
    repeat([&] { set = set | DTypeSet{dtype()}; });
    return set;
  }

  std::map<int64_t, int64_t> pairs() {
    std::map<int64_t, int64_t> numbers;
    repeat([&] {
      const int64_t key = number();
      numbers[key] = number();
    });
    return numbers;
  }

  AttributeLimits attribute_limits() {
    AttributeLimits limits;
    repeat([&] {
      const std::string name = text();
      limits[name] = texts();
    });
    return limits;
  }

  OperatorSupport support() {
    OperatorSupport result{text(),
                           dtypes(),
                           {dtype(), real(), flag(), flag(), flag()},
                           {number(), number(), number()}};
    result.limits.multiples = pairs();
    result.limits.empty = flag();
    result.limits.broadcast = flag();
    result.limits.layouts = static_cast<Limits::Layouts>(tag(3));
    result.limits.attributes = attribute_limits();
    result.limits.writable = static_cast<Limits::Writable>(tag(4));
    result.limits.overwrites = pairs();
    result.limits.no_gradient = dims();
    result.spec = text();
    return result;
  }

  Case whole_case() {
    Case the_case{.property = text(), .variant = static_cast<uint64_t>(number())};
    repeat([&] { the_case.inputs.push_back(input(the_case.inputs)); });
    the_case.steps = list([&] { return step(); });
    the_case.observe = texts();
    the_case.refusal = texts();
    the_case.opset = number();
    repeat([&] {
      std::string name = text();
      the_case.seen.emplace(std::move(name), TensorType{dtype(), Shape(dims())});
    });
    if (const size_t fused = tag(3); fused != 0)
      the_case.fused = {step(), dtype(), attributes(), fused == 2};
    return the_case;
  }

  Tensor tensor() {
    const DType type = dtype();
    const Dims extents = dims();
    const uint64_t size = in_.read_count(1, "a tensor's size");
    if (size != static_cast<uint64_t>(size_in_bytes(type, extents))) {
      in_.reject("a tensor's size", formatted("is {}, for shape {}", size, bracketed(extents)));
    }
    Tensor result(type, extents);
    in_.read_into(result.storage()->bytes(), "a tensor");
    return result;
  }

 private:
  MemoryReader in_;
};

}  // namespace

Bytes encode_greeting(const Greeting& greeting) {
  const Capabilities& capabilities = greeting.capabilities;
  Encoder out;
  out.text(greeting.error);
  out.text(capabilities.description);
  const auto put_support = [&](const OperatorSupport& support) { out.support(support); };
  out.list(capabilities.operators, put_support);
  out.number(capabilities.in_place ? 1 : 0);
  out.number(capabilities.own_code ? 1 : 0);
  out.number(capabilities.graphs ? 1 : 0);
  out.list(capabilities.gradients, put_support);
  out.list(capabilities.steps, [&](const StepSupport& step) {
    out.text(step.name);
    out.texts(step.dtypes.names());
    out.attribute_limits(step.attributes);
    out.number(step.takes_others ? 1 : 0);
  });
  out.real(capabilities.slowness);
  out.number(capabilities.onnx ? 1 : 0);
  out.number(capabilities.has_definitions ? 1 : 0);
  return out.take();
}

Greeting decode_greeting(ByteView message) {
  Decoder in(message);
  const auto support = [&] { return in.support(); };
  const auto step = [&] {
    return StepSupport{in.text(), in.dtypes(), in.attribute_limits(), in.flag()};
  };
  return {in.text(),
          {in.text(), in.list(support), in.flag(), in.flag(), in.flag(), in.list(support),
           in.list(step), in.real(), in.flag(), in.flag()}};
}

Bytes encode_case(const Case& the_case) {
  Encoder out;
  out.whole_case(the_case);
  return out.take();
}

Case decode_case(ByteView message) { return Decoder(message).whole_case(); }

Bytes encode_request(const Case& the_case, bool with_definitions, const Strings& tolerated,
                     const Claim* claim) {
  Encoder out;
  out.whole_case(the_case);
  out.texts(tolerated);
  out.number(claim != nullptr ? 1 : 0);
  if (claim != nullptr) {
    out.failure(claim->failure);
    out.list(claim->outputs, [&](const Claim::Output& output) {
      out.text(output.name);
      out.text(name_of(output.dtype));
      out.tensor(output.expected);
      out.tensor(output.bound);
      out.list(output.others, [&](const Tensor& other) { out.tensor(other); });
    });
  }
  if (!with_definitions) return out.take();
  const CaseTypes types(the_case, Knowledge::full);
  if (the_case.fused) {
    out.number(1);
    out.definition(*the_case.fused, types);
    return out.take();
  }
  for (const Step& step : the_case.steps) {
    const Operator* op = find_operator(step.op);
    out.number(op != nullptr ? 1 : 0);
    op != nullptr ? out.definition(*op, step, types) : out.attributes(attributes_for_hook(step));
  }
  return out.take();
}

Request decode_request(ByteView message) {
  Decoder in(message);
  Request request{in.whole_case(), in.texts()};
  const auto output = [&] {
    return Claim::Output{in.text(), parse_dtype(in.text()), in.tensor(), in.tensor(),
                         in.list([&] { return in.tensor(); })};
  };
  if (in.flag()) request.claim = {in.failure(), in.list(output)};
  return request;
}

Bytes encode_files(const Files& files, std::string_view why_none) {
  Encoder out;
  out.text(why_none);
  out.list(files, [&](const auto& file) {
    out.text(file.first);
    out.text(file.second);
  });
  return out.take();
}

Files decode_files(ByteView message) {
  Decoder in(message);
  if (const std::string why_none = in.text(); !why_none.empty()) throw Unsupported(why_none);
  Files files;
  in.repeat([&] {
    const std::string name = in.text();
    files[name] = in.text();
  });
  return files;
}

Bytes encode_reply(const Outcome& outcome) {
  Encoder out;
  out.text(outcome.remark);
  if (outcome.unsupported) {
    out.number(static_cast<int64_t>(ReplyTag::unsupported));
    out.text(*outcome.unsupported);
  } else if (outcome.fault) {
    out.number(static_cast<int64_t>(ReplyTag::fault));
    out.failure(*outcome.fault);
  } else {
    out.number(static_cast<int64_t>(ReplyTag::values));
    out.list(outcome.values, [&](const Value& value) { out.value(value); });
  }
  out.number(outcome.suspicion ? 1 : 0);
  if (outcome.suspicion) out.failure(*outcome.suspicion);
  out.number(outcome.needs_new_worker ? 1 : 0);
  return out.take();
}

Outcome decode_reply(ByteView message) {
  Decoder in(message);
  Outcome outcome{.remark = in.text()};
  switch (static_cast<ReplyTag>(in.tag(3))) {
    case ReplyTag::values: outcome.values = in.list([&] { return in.value(); }); break;
    case ReplyTag::unsupported: outcome.unsupported = in.text(); break;
    case ReplyTag::fault: outcome.fault = in.failure();
  }
  if (in.flag()) outcome.suspicion = in.failure();
  outcome.needs_new_worker = in.flag();
  return outcome;
}

}  // namespace tensorvet
