#include "backends/plugin/plugin_backend.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "backends/plugin/arguments.hpp"
#include "backends/plugin/c_reproducer.hpp"
#include "backends/plugin/guards.hpp"
#include "backends/plugin/hooks.hpp"
#include "case/expect.hpp"
#include "gpu/devices.hpp"
#include "runner/cpu_device.hpp"
#include "runner/interpreter.hpp"
#include "runner/transfers.hpp"

namespace tensorvet {
namespace {

// The host's memory or a GPU's, with the plugin's operators.
class PluginDevice final : public Device {
 public:
  explicit PluginDevice(const Registration& plugin) : plugin_(plugin) {
    if (!plugin.is_cuda) return;
    gpu_ = at_place("the plugin takes CUDA tensors", cuda::make_device);
    stream_ = gpu_->create_stream();
  }

  std::string description() const override { return gpu_ ? ", on " + gpu_->hardware() : ""; }
  std::vector<OperatorSupport> operators() const override { return {}; }
  std::shared_ptr<Storage> allocate(size_t size) override {
    return guards_.allocate(memory(), size);
  }
  void upload(ByteView from, Storage& to) override { memory().upload(from, to); }
  void download(const Storage& from, std::span<uint8_t> to) override {
    memory().download(from, to);
  }

  void run(const OperatorCall& given) override {
    const tensorvet_binding& binding = plugin_.binding_for(given.op.name, given.data_dtype());
    if (given.runs_in_place(0) && binding.in_place == 0 && binding.spec == nullptr)
      throw Unsupported("the binding does not run in place");
    PluginArguments arguments;
    std::vector<const DLTensor*> inputs(given.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (given.has(i)) inputs[i] = operand(arguments, given.op.operand_at(i), given.input(i));
    }
    if (!std::ranges::all_of(given.outputs, &Tensor::is_contiguous))
      throw Unsupported("in place, the output would not be contiguous");
    std::vector<const DLTensor*> outputs(given.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = arguments.tensor(given.outputs[i], kind());
    const std::string op(given.op.name);
    std::vector nodes{arguments.call(op, given.attributes, inputs, outputs)};
    nodes[0].context = binding.context;
    if (binding.run == nullptr) return run_as_graph(nodes);
    nodes[0].stream = stream_;
    supervise([&] {
      const tensorvet_status status = binding.run(nodes.data());
      require_ok(status, nodes[0].message);
    });
  }

  void run_as_graph(std::vector<tensorvet_call>& nodes) {
    for (tensorvet_call& node : nodes) node.stream = stream_;
    tensorvet_graph graph{nodes.size(), nodes.data(), stream_};
    supervise([&] {
      const tensorvet_status status = plugin_.run_graph(&graph);
      require_ok(status, graph.message);
    });
  }

  DLDeviceType kind() const { return gpu_ ? kDLCUDA : kDLCPU; }

  // Host code needs the axes and shapes, to launch anything.
  const DLTensor* operand(PluginArguments& arguments, const Operand& role, const Tensor& tensor) {
    return gpu_ && role.role == Operand::Role::steering ? arguments.tensor(to_host(tensor))
                                                        : arguments.tensor(tensor, kind());
  }

 private:
  Device& memory() { return gpu_ ? static_cast<Device&>(*gpu_) : host_device(); }
  void supervise(const std::function<void()>& work) {
    gpu_ ? gpu_->supervise({}, work) : work();
    guards_.require_untouched(memory());
  }

  const Registration& plugin_;
  std::unique_ptr<KernelDevice> gpu_;
  void* stream_ = nullptr;
  Guards guards_;
};

class PluginBackend final : public Backend {
 public:
  explicit PluginBackend(Registration plugin)
      : plugin_(std::move(plugin)),
        device_(new PluginDevice(plugin_)),
        interpreter_(std::unique_ptr<Device>(device_),
                     [this](const Step& step, std::span<const Value> inputs) {
                       return run_hook(plugin_, step, inputs);
                     }) {
    plugin_.capabilities.description += device_->description();
  }

  const Capabilities& capabilities() const override { return plugin_.capabilities; }

  Outcome run(const Case& the_case) override {
    Outcome outcome = attempt(the_case);
    // A write that reached a guard may have gone past it.
    if (outcome.fault && outcome.fault->kind == Kind::memory) outcome.needs_new_worker = true;
    return outcome;
  }

  Files reproducer(const Case& the_case, const Claim& claim) override {
    if (plugin_.is_cuda || the_case.steps.size() != 1 || is_state_step(the_case.steps[0].op))
      throw Unsupported("a plugin gets one only for a single operator on the CPU");
    const Step& step = the_case.steps.front();
    const DType dtype = CaseTypes(the_case, Knowledge::full).data_dtype(step);
    const tensorvet_binding& binding = plugin_.binding_for(step.op, dtype);
    if (binding.run == nullptr || claim.failure.signature == kInference)
      throw Unsupported("a plugin gets none for its graphs or its inference");
    return {{"reproduce.c", c_reproducer(the_case, claim, &binding - plugin_.bindings.data(),
                                         capabilities().description)}};
  }

 private:
  static constexpr std::string_view kInference = "inference";

  Outcome attempt(const Case& the_case) {
    if (the_case.has_a_body() || std::ranges::any_of(the_case.steps, is_state_step, &Step::op))
      return interpreter_.run(the_case);
    try {
      if (auto failure = check_inference(the_case)) return {.fault = std::move(failure)};
      const bool is_graph =
          plugin_.run_graph != nullptr && the_case.steps.size() > 1 && !the_case.is_a_sequence;
      return is_graph ? Outcome{run_whole(the_case)} : interpreter_.run(the_case);
    } catch (const Unsupported& reason) {
      return {.unsupported = reason.what()};
    } catch (const DeviceError& error) {
      const bool is_memory = error.cause == DeviceError::Cause::memory;
      return {.fault = Failure{is_memory ? Kind::memory : Kind::crash,
                               formatted("the graph {}", error.what()), signature_of(error.what())},
              .needs_new_worker = error.is_sticky};
    } catch (const Error& error) {
      return {std::vector<Value>(the_case.observe.size(), Refusal{error.what()})};
    }
  }

  // Knowing less, the plugin may say less, but nothing that turns out false.
  std::optional<Failure> check_inference(const Case& the_case) const {
    if (the_case.steps.size() != 1 ||
        std::ranges::none_of(plugin_.bindings, std::identity(), &tensorvet_binding::infer))
      return std::nullopt;
    const Step& step = the_case.steps.front();
    const CaseTypes types(the_case, Knowledge::full);
    const tensorvet_binding& binding = plugin_.binding_for(step.op, types.data_dtype(step));
    if (binding.infer == nullptr) return std::nullopt;
    PluginArguments arguments;
    std::vector<const DLTensor*> inputs;
    for (const std::string& name : step.inputs) {
      const Input* input = the_case.find_input(name);
      inputs.push_back(input == nullptr ? nullptr
                       : input->declared
                           ? arguments.described(input->tensor.dtype(), *input->declared)
                           : arguments.tensor(input->tensor.copy()));
    }
    tensorvet_call call = arguments.call(step.op, types.attributes_of(step), inputs,
                                         std::vector<const DLTensor*>(step.outputs.size()));
    call.context = binding.context;
    std::vector<tensorvet_shape> shapes(step.outputs.size(), {-1});
    const tensorvet_status status = binding.infer(&call, shapes.data());
    if (status == TENSORVET_UNSUPPORTED) return std::nullopt;
    at_place("infer", [&] { require_ok(status, call.message); });
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (step.outputs[i].empty() || shapes[i].ndim == -1) continue;
      const Dims said(shapes[i].extents,
                      shapes[i].extents + std::clamp(shapes[i].ndim, 0, TENSORVET_MAX_RANK));
      const Dims& truth = types.of(step.outputs[i]).shape.extents();
      if (shapes[i].ndim >= 0 &&
          std::ranges::equal(said, truth, [](int64_t a, int64_t b) { return a == -1 || a == b; }))
        continue;
      return Failure{Kind::shape,
                     formatted("it infers shape {} for {}, which has {}", bracketed(said),
                               step.outputs[i], bracketed(truth)),
                     std::string(kInference)};
    }
    return std::nullopt;
  }

  std::vector<Value> run_whole(const Case& graph) {
    const CaseTypes types(graph, Knowledge::full);
    Transfers transfers(*device_);
    PluginArguments arguments;
    std::map<std::string, const DLTensor*> tensors;
    std::map<std::string, Tensor> observed;
    std::vector<tensorvet_call> nodes;
    for (const Step& step : graph.steps) {
      std::vector<const DLTensor*> inputs;
      for (const std::string& name : step.inputs) {
        if (const Input* input = graph.find_input(name);
            input != nullptr && !tensors.contains(name))
          tensors[name] = device_->operand(arguments, operand_in(step, inputs.size()),
                                           transfers.upload(input->tensor, "to an input"));
        inputs.push_back(name.empty() ? nullptr : tensors.at(name));
      }
      std::vector<const DLTensor*> outputs;
      for (const std::string& name : step.outputs) {
        if (name.empty()) throw Unsupported("a node leaves out an output");
        const TensorType& type = types.of(name);
        if (!type.shape.is_known()) throw Unsupported("a shape depends on an intermediate value");
        if (std::ranges::count(graph.observe, name) == 0) {
          tensors[name] = arguments.described(type.dtype, type.shape, device_->kind());
        } else {
          const Tensor blank = poisoned_output(type.dtype, type.shape.extents());
          const auto entry = observed.emplace(name, transfers.upload(blank, "outside its output"));
          tensors[name] = arguments.tensor(entry.first->second, device_->kind());
        }
        outputs.push_back(tensors[name]);
      }
      nodes.push_back(arguments.call(step.op, types.attributes_of(step), inputs, outputs));
      nodes.back().context = plugin_.binding_for(step.op, types.data_dtype(step)).context;
    }
    std::vector<Tensor> results;
    for (const std::string& name : graph.observe) {
      if (!observed.contains(name)) throw Unsupported("the graph observes an input");
      results.push_back(observed.at(name));
    }
    device_->run_as_graph(nodes);
    return transfers.download(results);
  }

  Registration plugin_;
  PluginDevice* device_;  // The interpreter's.
  Interpreter interpreter_;
};

}  // namespace

std::unique_ptr<Backend> linked_plugin(uint32_t version, RegisterPlugin register_plugin,
                                       const Settings& settings) {
  return std::make_unique<PluginBackend>(Registration(version, register_plugin, settings));
}

std::unique_ptr<Backend> load_plugin(const Path& library, const Settings& settings) {
  void* handle = dlopen(library.c_str(), RTLD_NOW);
  if (handle == nullptr) fail("cannot load the plugin: {}", dlerror());
  const auto symbol = [&](const char* name) {
    void* address = dlsym(handle, name);
    if (address == nullptr)
      fail("{} has no symbol {}; TENSORVET_PLUGIN in <tensorvet_plugin.h> defines it",
           library.filename().string(), name);
    return address;
  };
  const uint32_t version = *static_cast<const uint32_t*>(symbol("tensorvet_abi_version"));
  // A later version may have another entry.
  const auto entry = version <= TENSORVET_ABI_VERSION
                         ? reinterpret_cast<RegisterPlugin>(symbol("tensorvet_register"))
                         : nullptr;
  return linked_plugin(version, entry, settings);
}

}  // namespace tensorvet
