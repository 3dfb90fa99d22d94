#include "gpu/build/library_device.hpp"

#include <dlfcn.h>
#include <tensorvet_kernels_abi.h>

#include <algorithm>

#include "gpu/build/cuda_reproducer.hpp"
#include "ops/core/registry.hpp"
#include "runner/capabilities.hpp"

namespace tensorvet {
namespace {

template <class T>
tensorvet_abi::List<T> list_of(const std::vector<T>& items) {
  return {items.data(), items.size()};
}

void require_done(tensorvet_abi::Status status, const char* message) {
  if (status == tensorvet_abi::Status::unsupported) throw Unsupported(message);
  if (status == tensorvet_abi::Status::failed) throw Error(message);
}

OperatorSupport support_of(const tensorvet_abi::Binding& binding) {
  OperatorSupport support{.op = binding.op, .spec = binding.spec};
  if (support.spec.empty()) operator_named(support.op);
  // A copy in another layout would not do for an input that an output is written over.
  if (!support.spec.empty() && !binding.strided)
    support.limits.layouts = Limits::Layouts::contiguous;
  using enum Limits::Writable;
  support.limits.writable = support.spec.empty() && !binding.in_place ? none
                            : binding.aligned                         ? plain
                            : binding.strided                         ? any
                                                                      : contiguous;
  for (const char* name : binding.dtypes)
    support.dtypes = support.dtypes | DTypeSet{parse_dtype(name)};
  if (support.dtypes.empty()) fail("it names no dtype");
  support.arithmetic =
      declared_arithmetic(binding.accumulate, binding.ulps, binding.flush_to_zero, binding.tf32);
  support.arithmetic.fast_math = binding.fast_math;
  support.same_bits = parse_invariances(binding.same_bits);
  return support;
}

std::vector<tensorvet_abi::Attribute> attributes_of(const OperatorCall& call) {
  using Type = tensorvet_abi::Attribute::Type;
  std::vector<tensorvet_abi::Attribute> all;
  for (const AttributeSpec& spec : call.op.attributes) {
    const auto found = std::ranges::find(call.attributes, spec.name, &Attributes::Entry::first);
    if (found == call.attributes.end()) continue;
    const char* name = found->first.c_str();
    if (spec.type == AttributeType::integer)
      all.push_back(
          {.name = name, .type = Type::integer, .integer = call.attributes.integer(name)});
    if (spec.type == AttributeType::real)
      all.push_back({.name = name, .type = Type::real, .real = call.attributes.real(name)});
    if (spec.type == AttributeType::string)
      all.push_back({.name = name,
                     .type = Type::string,
                     .string = call.attributes.get<std::string>(name).c_str()});
    if (spec.type == AttributeType::integers)
      all.push_back({.name = name,
                     .type = Type::integers,
                     .integers = list_of(call.attributes.get<Dims>(name))});
  }
  return all;
}

tensorvet_abi::Tensor abi_tensor(const Tensor& tensor) {
  static const Strings kNames = kAllDTypes.names();
  require_whole_bytes(tensor.dtype());
  return {std::ranges::find(kNames, name_of(tensor.dtype()))->c_str(), tensor.data(),
          list_of(tensor.dims()), list_of(tensor.strides())};
}

bool takes_as_it_lies(const tensorvet_abi::Binding& binding, const Tensor& tensor) {
  constexpr int64_t kAllocationAlignment = 256;
  return (binding.strided || tensor.is_contiguous()) &&
         (!binding.aligned ||
          tensor.offset() * size_of(tensor.dtype()) % kAllocationAlignment == 0);
}

class LibraryDevice final : public Device {
 public:
  LibraryDevice(tensorvet_abi::Library library, std::unique_ptr<KernelDevice> device)
      : library_(library), device_(std::move(device)) {
    const char* message = "";
    const tensorvet_abi::Status status = library_.bind(&bindings_, &message);
    require_done(status, message);
    if (bindings_.size == 0) fail("TENSORVET_KERNELS binds no operator");
    for (const tensorvet_abi::Binding& binding : bindings_) {
      at_place(formatted("the binding of '{}'", binding.op), [&] { add(support_of(binding)); });
    }
  }

  std::string description() const override {
    return formatted("{}, on {}, nvcc {}", counted(operators_.size(), "binding"),
                     device_->hardware(), joined(library_.nvcc_version, "."));
  }
  std::map<std::string, SourceLine> definitions() const override {
    std::map<std::string, SourceLine> lines;
    for (const tensorvet_abi::Binding& binding : bindings_)
      lines.try_emplace(binding.op, SourceLine{absolute(Path(binding.file)), binding.line});
    return lines;
  }
  std::vector<OperatorSupport> operators() const override { return operators_; }
  bool runs_in_place() const override {
    return std::ranges::any_of(bindings_, &tensorvet_abi::Binding::in_place);
  }
  bool is_a_runtime() const override { return false; }
  bool watches_accesses() const override { return device_->watches_accesses(); }

  std::shared_ptr<Storage> allocate(size_t size) override { return device_->allocate(size); }
  std::shared_ptr<Storage> allocate_repeating(size_t size, ByteView pattern) override {
    return device_->allocate_repeating(size, pattern);
  }
  void upload(ByteView from, Storage& to) override { device_->upload(from, to); }
  void download(const Storage& from, std::span<uint8_t> to) override {
    device_->download(from, to);
  }
  void schedule(uint64_t seed) override { device_->schedule(seed); }
  void tolerate(const Strings& races) override { device_->tolerate(races); }
  void allow_seconds(double seconds) override { device_->allow_seconds(seconds); }
  const DeviceNotes& notes() const override { return device_->notes(); }
  LineCoverage new_coverage() override { return device_->new_coverage(); }

  Files reproducer(const Case& the_case, const Claim& claim) const override {
    return cuda_reproducer(
        the_case, claim, description(), [&](std::string_view op, DType dtype, const Tensor& input) {
          return takes_as_it_lies(bindings_.items[binding_for(op, dtype)], input);
        });
  }

  void run(const OperatorCall& given) override {
    const size_t number = binding_for(given.op.name, given.data_dtype());
    const std::vector<std::optional<Tensor>> laid_out = inputs_for(bindings_.items[number], given);
    const OperatorCall call{given.op, given.attributes, laid_out, given.outputs};

    std::vector<tensorvet_abi::Tensor> inputs(call.inputs.size());
    std::vector<Dims> values(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!call.has(i)) continue;
      inputs[i] = abi_tensor(call.input(i));
      inputs[i].has_values = is_known_on_the_host(call.op.operand_at(i));
      if (inputs[i].has_values)
        inputs[i].values = list_of(values[i] = to_host(call.input(i)).integers());
    }
    std::vector<tensorvet_abi::Tensor> outputs(call.outputs.size());
    std::ranges::transform(call.outputs, outputs.begin(), abi_tensor);
    const std::vector<tensorvet_abi::Attribute> attributes = attributes_of(call);
    const tensorvet_abi::Call passed{list_of(inputs), list_of(outputs), list_of(attributes)};
    device_->supervise(operands_of(call), [&] {
      const char* message = "";
      const tensorvet_abi::Status status = library_.run(number, &passed, &message);
      require_done(status, message);
    });
  }

 private:
  void add(OperatorSupport support) {
    for (const OperatorSupport& earlier : operators_) {
      const DTypeSet twice = earlier.dtypes & support.dtypes;
      if (earlier.op == support.op && !twice.empty())
        fail("{} is already bound", joined(twice.names()));
    }
    support.takes_giants = device_->watches_accesses() && !support.spec.empty();
    operators_.push_back(std::move(support));
  }

  size_t binding_for(std::string_view op, DType dtype) const {
    const auto found = std::ranges::find_if(operators_, [&](const OperatorSupport& support) {
      return support.op == op && support.dtypes.contains(dtype);
    });
    TV_ASSERT(found != operators_.end());
    return found - operators_.begin();
  }

  // A layout that the binding does not take is copied to one that it does, as a framework would.
  std::vector<std::optional<Tensor>> inputs_for(const tensorvet_abi::Binding& binding,
                                                const OperatorCall& call) {
    const bool takes_in_place = binding.in_place || *binding.spec != '\0';
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.runs_in_place(i) && !(takes_in_place && takes_as_it_lies(binding, call.outputs[i])))
        throw Unsupported("the binding does not run in place on this layout");
    }
    std::vector<std::optional<Tensor>> inputs(call.inputs.begin(), call.inputs.end());
    for (std::optional<Tensor>& input : inputs) {
      if (!input || takes_as_it_lies(binding, *input)) continue;
      const Tensor plain = to_host(*input).copy();
      input = plain.over(to_device(*plain.storage()));
    }
    return inputs;
  }

  tensorvet_abi::Library library_;
  std::unique_ptr<KernelDevice> device_;
  tensorvet_abi::List<tensorvet_abi::Binding> bindings_{};
  std::vector<OperatorSupport> operators_;  // One for each binding.
};

}  // namespace

std::unique_ptr<Device> load_kernel_library(const Path& library,
                                            std::unique_ptr<KernelDevice> device) {
  void* handle = dlopen(library.c_str(), RTLD_NOW);
  if (handle == nullptr) fail("cannot load the built kernels: {}", dlerror());
  void* entry = dlsym(handle, "tensorvet_kernels");
  if (entry == nullptr)
    fail(
        "the file binds no operator: it needs #include <tensorvet.cuh> and a TENSORVET_KERNELS "
        "block");
  device->follow_lines_of(entry);
  tensorvet_abi::Library functions{};
  reinterpret_cast<void (*)(tensorvet_abi::Library*)>(entry)(&functions);
  return std::make_unique<LibraryDevice>(functions, std::move(device));
}

}  // namespace tensorvet
