#include "state/mxnet/executor/loaded_program.hpp"

#include "base/random.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {

LoadedProgram::LoadedProgram(BoundGraph& bound, bool is_training, bool plans_memory,
                             Workspace& workspace)
    : graph_(bound.graph),
      program_(compile(bound, is_training)),
      plan_(plan_memory(program_, plans_memory)),
      blocks_(workspace.lend(plan_)),
      storages_(program_.buffers.size()) {
  const auto load = [&](size_t number) {
    const auto& [context, bytes, array, constant] = program_.buffers[number];
    if (array) return array->on_device().storage();
    return constant ? context.device->to_device(*constant->storage())
                    : blocks_[plan_.block_of[number]];
  };
  for (const Instruction& step : program_.instructions) {
    for (const auto* values : {&step.inputs, &step.outputs}) {
      for (const size_t value : *values) {
        const size_t buffer = program_.values[value].buffer;
        if (value != 0 && !storages_[buffer]) storages_[buffer] = load(buffer);
      }
    }
  }
  // By name, so that a node draws the same numbers in any graph.
  std::map<std::string_view, uint64_t> namesakes;
  for (const GraphNode& node : graph_->nodes)
    keys_.push_back(mix(stable_hash(node.source->name), namesakes[node.source->name]++));
}

std::vector<size_t> LoadedProgram::needed_heads() const {
  std::vector<size_t> positions;
  for (const Instruction& step : program_.instructions) {
    if (step.kind == Instruction::Kind::head) positions.push_back(step.position);
  }
  return positions;
}

void LoadedProgram::forward(uint64_t seed, const MonitorSettings& monitor) const {
  run(0, program_.backward_begin, {seed, {}, monitor});
}

void LoadedProgram::backward(const std::map<size_t, Tensor>& heads,
                             const MonitorSettings& monitor) const {
  run(program_.backward_begin, program_.instructions.size(), {0, heads, monitor});
}

void LoadedProgram::run(size_t begin, size_t end, const Pass& pass) const {
  for (const Instruction& step : std::span(program_.instructions).subspan(begin, end - begin)) {
    for (const size_t output : step.outputs) {
      if (const auto& array = buffer_of(output).array) array->count_write();
    }
    at_node(graph_->nodes[step.node], [&] { run(step, pass); });
  }
}

void LoadedProgram::run(const Instruction& step, const Pass& pass) const {
  switch (step.kind) {
    case Instruction::Kind::call: return call(step);
    case Instruction::Kind::copy: return write(step.outputs[0], read(step.inputs[0]));
    case Instruction::Kind::host: return work_on_host(step, mix(pass.seed, keys_[step.node]));
    case Instruction::Kind::head: return write(step.outputs[0], pass.heads.at(step.position));
    case Instruction::Kind::report:
      if (pass.monitor.callback && (pass.monitor.monitors_all || !step.is_extra))
        pass.monitor.callback(step.name, read(step.inputs[0]));
      return;
    case Instruction::Kind::view: return;
  }
}

void LoadedProgram::call(const Instruction& step) const {
  const Context context = buffer_of(step.outputs[0]).context;
  std::vector<std::optional<Tensor>> inputs;
  std::vector<Tensor> outputs;
  outputs.reserve(step.outputs.size());
  for (const size_t value : step.inputs) {
    TV_ASSERT(value == 0 || buffer_of(value).context == context);
    inputs.push_back(value == 0 ? std::nullopt : std::optional(tensor_of(value)));
  }
  for (const size_t value : step.outputs) outputs.push_back(tensor_of(value));
  context.device->run({*step.op, step.attributes, inputs, outputs});
}

void LoadedProgram::work_on_host(const Instruction& step, uint64_t seed) const {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  inputs.reserve(step.inputs.size());
  outputs.reserve(step.outputs.size());
  for (const size_t value : step.inputs) inputs.push_back(read(value));
  for (const size_t value : step.outputs)
    outputs.emplace_back(program_.values[value].dtype, program_.values[value].dims);
  step.work({inputs, outputs, seed});
  for (size_t i = 0; i < outputs.size(); ++i) write(step.outputs[i], outputs[i]);
}

const ProgramBuffer& LoadedProgram::buffer_of(size_t value) const {
  return program_.buffers[program_.values[value].buffer];
}

Tensor LoadedProgram::tensor_of(size_t value) const {
  const auto& [buffer, dtype, dims] = program_.values[value];
  return {dtype, dims, row_major_strides(dims), 0, storages_[buffer]};
}

Tensor LoadedProgram::read(size_t value) const {
  return download_elements(*buffer_of(value).context.device, tensor_of(value));
}

void LoadedProgram::write(size_t value, const Tensor& host) const {
  upload_elements(*buffer_of(value).context.device, host, tensor_of(value));
}

}  // namespace tensorvet
