#include "gpu/machine/decoder/decode.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "gpu/machine/decoder/accumulators.hpp"
#include "gpu/machine/decoder/dataflow.hpp"
#include "gpu/machine/decoder/emitter.hpp"
#include "gpu/ptx/parser.hpp"

namespace tensorvet::gpu {
namespace {

// "a.cu:3", or "a.cuh:7 from a.cu:3" if the user's own function was inlined.
std::vector<std::string> places_of(const ptx::Module& module, const ptx::Body& body) {
  std::vector<std::string> inner(body.locations.size());
  std::vector<std::string> outer(body.locations.size());
  std::vector<std::string> places(body.locations.size(), "an unknown line");
  for (size_t i = 1; i < places.size(); ++i) {
    const auto [number, line, caller] = body.locations[i];
    const auto file = module.files.find(number);
    if (file == module.files.end()) continue;
    const std::string_view path = file->second;
    const std::string own = formatted("{}:{}", path.substr(path.rfind('/') + 1), line);
    const bool counts = line > 0 && is_users_file(path);
    inner[i] = counts ? own : inner[caller];
    outer[i] = outer[caller].empty() ? inner[i] : outer[caller];
    if (inner[i].empty()) {
      // Line zero marks what the compiler has merged, which is most likely near the last.
      places[i] = line > 0 ? own : places[i - 1];
    } else {
      places[i] = inner[i] == outer[i] ? inner[i] : formatted("{} from {}", inner[i], outer[i]);
    }
  }
  return places;
}

uint32_t label_of(const ptx::Operand& operand) {
  if (operand.kind != ptx::Operand::Kind::label) throw Lacking{};
  return operand.index;
}

void decode_call(Emitter& emitter) {
  auto all = emitter.operands(1, 4);
  const auto take_list = [&] {
    std::vector<Extent> extents;
    if (all.empty() || all[0].kind != ptx::Operand::Kind::list) return extents;
    for (const ptx::Operand& each : all[0].parts) extents.push_back(emitter.extent_of(each));
    all = all.subspan(1);
    return extents;
  };
  Call call{.results = take_list()};
  if (all.empty()) throw Lacking{};
  const bool is_direct = all[0].kind == ptx::Operand::Kind::symbol;
  call.name = all[0].name;
  const Slot address = is_direct ? emitter.constant(0, kBits64) : emitter.source(all[0], kBits64);
  all = all.subspan(1);
  call.arguments = take_list();
  emitter.add(Op::Kind::call, {}, {address}).target = emitter.code().calls.size();
  emitter.code().calls.push_back(std::move(call));
}

// Targets are numbers of instructions for now.
bool decode_control(Modifiers& modifiers, Emitter& emitter) {
  const std::string_view name = modifiers.name();
  if (name == "bra") {
    const uint32_t target = label_of(emitter.operands(1, 1)[0]);
    emitter.add(Op::Kind::branch).target = target;
  } else if (name == "brx") {
    const auto all = emitter.operands(2, 2);
    std::vector<uint32_t> table(all[1].parts.size());
    std::ranges::transform(all[1].parts, table.begin(), label_of);
    emitter.add(Op::Kind::select, {}, {emitter.source(all[0], kBits32)}).target =
        emitter.code().tables.size();
    emitter.code().tables.push_back(std::move(table));
  } else if (name == "call") {
    decode_call(emitter);
  } else if (name == "ret" || name == "exit") {
    emitter.add(name == "ret" ? Op::Kind::leave : Op::Kind::exit);
  } else if (name == "trap" || name == "brkpt") {
    emitter.add(Op::Kind::trap);
  } else {
    return name == "pmevent";
  }
  return true;
}

void decode_arithmetic(const ptx::Instruction& instruction, Emitter& emitter) {
  const auto all = emitter.operands(2, 8);
  const auto targets = Emitter::parts_of(all[0]);
  std::vector<const ptx::Operand*> inputs;
  for (const ptx::Operand& operand : all.subspan(1)) {
    for (const ptx::Operand& part : Emitter::parts_of(operand)) inputs.push_back(&part);
  }
  if (instruction.opcode == "mov.b128" && targets.size() == 2 && inputs.size() == 2) {
    const Slot high = emitter.computed("mov.b64", kBits64, {emitter.source(*inputs[1], kBits64)});
    emitter.compute("mov.b64", emitter.result(targets[0], kBits64),
                    {emitter.source(*inputs[0], kBits64)});
    return emitter.compute("mov.b64", emitter.result(targets[1], kBits64), {high});
  }
  const std::optional<Arithmetic> meaning =
      find_arithmetic(instruction.opcode, std::ssize(targets), std::ssize(inputs));
  if (!meaning) throw Lacking{};
  std::vector<Slot> results;
  std::vector<Slot> sources;
  auto type = meaning->types.begin();
  for (const ptx::Operand& target : targets) results.push_back(emitter.result(target, *type++));
  sources.reserve(inputs.size());
  for (const ptx::Operand* input : inputs) sources.push_back(emitter.source(*input, *type++));
  if (meaning->has_carry) sources.push_back(emitter.carry());
  Op& op = emitter.add(Op::Kind::compute, results, sources);
  op.run = meaning->run;
  op.mode = meaning->mode;
  op.only_moves = instruction.opcode.starts_with("mov.");
  const std::string_view suffix = split(instruction.opcode, ".").back();
  op.compares = instruction.opcode.starts_with("setp.") && !suffix.starts_with('f') &&
                (suffix.ends_with("32") || suffix.ends_with("64"));
  if (op.compares) op.type = meaning->types[results.size()];
}

void decode_instruction(const ptx::Instruction& instruction, Emitter& emitter) {
  Code& code = emitter.code();
  const size_t first = code.ops.size();
  emitter.begin(instruction);
  try {
    Modifiers modifiers(instruction.opcode);
    constexpr std::array kFamilies{decode_control,         decode_asynchronous, decode_memory,
                                   decode_synchronization, decode_matrix,       decode_tensor_map};
    if (std::ranges::none_of(kFamilies, [&](auto family) { return family(modifiers, emitter); }))
      decode_arithmetic(instruction, emitter);
    emitter.finish();
  } catch (const Lacking& lacking) {
    code.ops.resize(first);
    emitter.add(Op::Kind::refuse).target = code.refusals.size();
    code.refusals.push_back(lacking.what.empty() ? "the instruction " + instruction.opcode
                                                 : lacking.what);
  }
}

void note_if_inexact(const ptx::Instruction& instruction, Code& code) {
  const std::string& opcode = instruction.opcode;
  const auto has = [&](const char* word) { return opcode.find(word) != std::string::npos; };
  if (!has("mma.") && !has(".approx") && !has(".full") && !has(".tf32") && !has(".ftz")) return;
  if (opcode.starts_with("w") && !has(".mma")) return;
  Op& enter = code.ops[code.block_starts.back()];
  if (enter.mode == 0) {
    enter.mode = code.inexact.size();
    code.inexact.emplace_back();
  }
  code.inexact.back().emplace(opcode, code.places[instruction.location]);
}

std::vector<bool> labelled(const ptx::Body& body) {
  std::vector<bool> is_target(body.instructions.size());
  for (const ptx::Instruction& instruction : body.instructions) {
    for (const ptx::Operand& operand : instruction.operands) {
      for (const ptx::Operand& part : Emitter::parts_of(operand)) {
        if (part.kind == ptx::Operand::Kind::label) is_target[part.index] = true;
      }
    }
  }
  return is_target;
}

}  // namespace

// nvcc finds its own headers from where it lies.
bool is_users_file(std::string_view path) {
  return path.find("/bin/../") == std::string_view::npos && !path.starts_with("/usr/include/") &&
         !path.starts_with("/usr/lib/") && !path.starts_with("/usr/local/cuda") &&
         path.find("/triton/language/") == std::string_view::npos &&
         path.find("/_cuda_host/include/") == std::string_view::npos;
}

Code decode(const ptx::Module& module, const ptx::Function& function, Symbols& symbols) {
  ptx::Body body = ptx::parse_body(function);
  body.instructions.push_back({.opcode = "ret"});
  Code code{.places = places_of(module, body)};
  Emitter emitter(function, body, symbols, code);

  const std::vector<bool> is_target = labelled(body);
  const Accumulators accumulators(body);
  std::vector<uint32_t> first_ops;
  for (const ptx::Instruction& instruction : body.instructions) {
    const bool begins_a_block =
        code.ops.empty() || code.ops.back().ends_a_block() || is_target[first_ops.size()];
    first_ops.push_back(code.ops.size());
    if (begins_a_block) {
      code.ops.push_back({.kind = Op::Kind::enter,
                          .target = static_cast<uint32_t>(code.block_starts.size()),
                          .location = instruction.location});
      code.block_starts.push_back(first_ops.back());
    }
    const size_t first = code.ops.size();
    decode_instruction(instruction, emitter);
    accumulators.follow(instruction, first, code);
    note_if_inexact(instruction, code);
    code.ops[code.block_starts.back()].offset = code.ops.size() - 1 - code.block_starts.back();
  }

  for (Op& op : code.ops) {
    if (op.kind == Op::Kind::branch) op.target = first_ops[op.target];
  }
  for (std::vector<uint32_t>& table : code.tables) {
    for (uint32_t& target : table) target = first_ops[target];
  }
  trace_fates(code, body.registers.size(), function.is_kernel);
  allocate_registers(code, body.registers);
  return code;
}

}  // namespace tensorvet::gpu
