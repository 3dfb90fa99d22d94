#include "state/mxnet/executor/debug_text.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

std::string edge_text(const SymbolGraph& graph, size_t id) {
  const NodeOutput output = graph.output(id);
  return formatted("{}({})", output.node->name, output.position);
}

std::string node_text(const SymbolGraph& graph, const GraphNode& node,
                      const std::vector<size_t>& versions) {
  const SymbolNode& source = *node.source;
  if (source.is_variable()) return formatted("Variable:{}\n", source.name);
  std::string text =
      formatted("--------------------\nOp:{}, Name={}\nInputs:\n", source.layer.op, source.name);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    text += formatted("\targ[{}]={}", i, edge_text(graph, node.inputs[i]));
    text += source.inputs[i].node->is_variable() ? formatted(" version={}\n", versions[i]) : "\n";
  }
  if (!source.attributes.empty()) text += "Attrs:\n";
  for (const auto& [key, value] : source.attributes) text += formatted("\t{}={}\n", key, value);
  if (!source.control_dependencies.empty()) text += "Control deps:\n";
  for (size_t i = 0; i < source.control_dependencies.size(); ++i)
    text += formatted("\tcdep[{}]={}\n", i, source.control_dependencies[i]->name);
  return text;
}

std::string instruction_text(const LoadedProgram& loaded, const Instruction& step) {
  const Program& program = loaded.program();
  const auto block_of = [&](size_t value) {
    return value == 0 ? MemoryPlan::kNoBlock : loaded.plan().block_of[program.values[value].buffer];
  };
  const auto context_of = [&](size_t value) {
    return program.buffers[program.values[value].buffer].context;
  };
  const auto output_text = [&](size_t value) {
    const std::string type =
        std::string(name_of(program.values[value].dtype)) + bracketed(program.values[value].dims);
    if (block_of(value) == MemoryPlan::kNoBlock) return type + " -> a bound array";
    const bool is_in_place = std::ranges::count(step.inputs, block_of(value), block_of) > 0;
    return formatted("{} -> block {}{}", type, block_of(value), is_in_place ? ", in place" : "");
  };
  std::string_view action = step.kind == Instruction::Kind::host ? "on the host" : "head gradient";
  if (step.op != nullptr) action = step.op->name;
  if (step.kind == Instruction::Kind::copy)
    action =
        context_of(step.inputs[0]) == context_of(step.outputs[0]) ? "copy" : "_CrossDeviceCopy";
  return formatted("{} {}", action, joined(step.outputs, "; ", output_text));
}

}  // namespace

std::string debug_text(const SymbolGraph& graph, const LoadedProgram& loaded) {
  std::string text = "Symbol Outputs:\n";
  for (size_t i = 0; i < graph.heads.size(); ++i)
    text += formatted("\toutput[{}]={}\n", i, edge_text(graph, graph.heads[i]));
  const std::vector<std::vector<size_t>> versions = graph.input_versions();
  for (size_t i = 0; i < graph.nodes.size(); ++i)
    text += node_text(graph, graph.nodes[i], versions[i]);

  const Program& program = loaded.program();
  text += "Forward:\n";
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    const Instruction& step = program.instructions[i];
    if (i == program.backward_begin) text += "Backward:\n";
    if (step.kind == Instruction::Kind::report) continue;
    text += formatted("\t{}: {}\n", graph.nodes[step.node].source->name,
                      instruction_text(loaded, step));
  }
  const MemoryPlan& plan = loaded.plan();
  text += "Blocks:\n";
  for (size_t i = 0; i < plan.blocks.size(); ++i)
    text += formatted("\tblock {}: {} in {}\n", i, counted(plan.blocks[i].bytes, "byte"),
                      plan.blocks[i].context.name());
  return text + formatted("Total {} MB allocated\n", plan.total_bytes() >> 20);
}

}  // namespace tensorvet
