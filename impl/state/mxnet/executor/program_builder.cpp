#include "state/mxnet/executor/program_builder.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "ops/core/backward.hpp"

namespace tensorvet {
namespace {

std::vector<size_t> numbers_of(const std::vector<Term>& terms) {
  std::vector<size_t> numbers(terms.size());
  std::ranges::transform(terms, numbers.begin(), &Term::number);
  return numbers;
}

}  // namespace

ProgramBuilder::ProgramBuilder() : Composer(Subgradient::one) { program_.values.emplace_back(); }

void ProgramBuilder::enter(size_t node, Context context) {
  node_ = node;
  context_ = context;
}

void ProgramBuilder::add(Instruction instruction) {
  instruction.node = node_;
  program_.instructions.push_back(std::move(instruction));
}

void ProgramBuilder::give_buffer(size_t value, std::optional<DeviceArray> array,
                                 std::optional<Tensor> constant) {
  TV_ASSERT(value == program_.values.size());
  const TensorType& type = type_of(value);
  const Dims& dims = type.shape.extents();
  program_.values.push_back({program_.buffers.size(), type.dtype, dims});
  program_.buffers.push_back({array ? array->context() : context_, size_in_bytes(type.dtype, dims),
                              std::move(array), std::move(constant)});
}

Term ProgramBuilder::temporary(const TensorType& type) {
  const Term term = declare(TensorType{type.dtype, type.shape});
  give_buffer(term.number());
  return term;
}

void ProgramBuilder::record(TermStep step) {
  if (step.op == nullptr) return give_buffer(step.first_output, {}, rounded(*step.constant));
  std::vector<size_t> outputs(step.outputs);
  std::iota(outputs.begin(), outputs.end(), step.first_output);
  const bool is_view = step.op->gradient == gradient_of_relabelling;
  for (const size_t output : outputs) {
    const Dims& dims = type_of(output).shape.extents();
    if (is_view) {
      program_.values.push_back(
          {program_.values[step.inputs[0]].buffer, type_of(output).dtype, dims});
    } else if (element_count(dims) > kMaxEvaluatedElements) {
      fail("{} needs shape {}, which is above the limit of {} elements", step.op->name,
           bracketed(dims), with_commas(kMaxEvaluatedElements));
    } else {
      give_buffer(output);
    }
  }
  add({.kind = is_view ? Instruction::Kind::view : Instruction::Kind::call,
       .inputs = step.inputs,
       .outputs = outputs,
       .op = step.op,
       .attributes = with_defaults(*step.op, taken(types(), step.inputs), step.attributes)});
}

Term ProgramBuilder::bound(const DeviceArray& array) {
  const Term term = declare(TensorType{array.dtype(), Shape(array.dims())});
  give_buffer(term.number(), array);
  return term;
}

Term ProgramBuilder::alias(Term value) {
  program_.values.push_back(program_.values[value.number()]);
  return declare(TensorType{value.dtype(), Shape(value.dims())});
}

Term ProgramBuilder::head(size_t position, DType dtype, const Dims& dims) {
  const Term term = temporary({dtype, Shape(dims)});
  add({.kind = Instruction::Kind::head, .outputs = {term.number()}, .position = position});
  return term;
}

std::vector<Term> ProgramBuilder::on_host(const std::vector<Term>& inputs,
                                          const std::vector<TensorType>& outputs, HostWork work) {
  std::vector<Term> results(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) results[i] = temporary(outputs[i]);
  add({.kind = Instruction::Kind::host,
       .inputs = numbers_of(inputs),
       .outputs = numbers_of(results),
       .work = std::move(work)});
  return results;
}

void ProgramBuilder::report(std::string name, Term value, bool is_extra) {
  add({.kind = Instruction::Kind::report,
       .inputs = {value.number()},
       .name = std::move(name),
       .is_extra = is_extra});
}

Term ProgramBuilder::copied(Term value) {
  const Term copy = temporary({value.dtype(), Shape(value.dims())});
  add({.kind = Instruction::Kind::copy, .inputs = {value.number()}, .outputs = {copy.number()}});
  return copy;
}

Term ProgramBuilder::nearby(Term value) {
  const size_t buffer = program_.values[value.number()].buffer;
  return program_.buffers[buffer].context == context_ ? value : copied(value);
}

void ProgramBuilder::store(Term value, const DeviceArray& array) {
  TV_ASSERT(value.dtype() == array.dtype() && value.dims() == array.dims());
  add({.kind = Instruction::Kind::copy,
       .inputs = {value.number()},
       .outputs = {bound(array).number()}});
}

std::vector<Term> ProgramBuilder::gradients_of(const Instruction& call,
                                               const std::vector<Term>& heads,
                                               const std::vector<bool>& wanted) {
  std::vector<Term> known(1);
  for (const size_t input : call.inputs) known.emplace_back(*this, input);
  known.insert(known.end(), heads.begin(), heads.end());
  return Backward::program(*call.op, taken(types(), call.inputs), call.attributes,
                           taken(types(), numbers_of(heads)), wanted, Subgradient::one)
      .execute(std::move(known), [&](const TermStep& step, const std::vector<Term>& inputs) {
        return step.op == nullptr ? std::vector{constant(*step.constant)}
                                  : this->call(step.op->name, inputs, step.attributes);
      });
}

void ProgramBuilder::differentiate(size_t begin, size_t end, const std::vector<Term>& sources,
                                   std::map<size_t, Term>& gradients) {
  std::set<size_t> depends;  // On a source.
  for (const Term source : sources) depends.insert(source.number());
  std::vector<std::pair<Instruction, std::vector<bool>>> tape;
  for (const Instruction& step : std::span(program_.instructions).subspan(begin, end - begin)) {
    if (step.op == nullptr) continue;
    std::vector<bool> wanted(step.inputs.size());
    for (size_t i = 0; i < wanted.size(); ++i) {
      wanted[i] = depends.contains(step.inputs[i]) &&
                  has_gradient(*step.op, i, type_of(step.inputs[i]).dtype);
    }
    if (std::ranges::count(wanted, true) == 0) continue;
    depends.insert(step.outputs.begin(), step.outputs.end());
    tape.emplace_back(step, std::move(wanted));
  }
  for (; !tape.empty(); tape.pop_back()) {
    const auto& [step, wanted] = tape.back();
    std::vector<Term> heads(step.outputs.size());
    for (size_t i = 0; i < heads.size(); ++i) {
      if (takes_head(*step.op, i, type_of(step.outputs[i]).dtype))
        heads[i] = gradients[step.outputs[i]];
    }
    if (std::ranges::count(heads, size_t{0}, &Term::number) == std::ssize(heads)) continue;
    const std::vector<Term> terms = gradients_of(step, heads, wanted);
    for (size_t i = 0; i < terms.size(); ++i) {
      Term& sum = gradients[step.inputs[i]];
      if (terms[i]) sum = sum ? sum + terms[i] : terms[i];
    }
  }
}

// Drops the views, and the head gradients and optional outputs that nothing reads.
Program ProgramBuilder::finish() && {
  std::vector<bool> is_read(program_.buffers.size());
  for (const Instruction& step : program_.instructions) {
    if (step.kind == Instruction::Kind::view) continue;
    for (const size_t input : step.inputs) {
      if (input != 0) is_read[program_.values[input].buffer] = true;
    }
  }
  const auto is_idle = [&](size_t value) { return !is_read[program_.values[value].buffer]; };
  std::vector<Instruction> kept;
  const size_t backward_begin = std::exchange(program_.backward_begin, 0);
  for (size_t i = 0; i < size(); ++i) {
    Instruction& step = program_.instructions[i];
    if (step.kind == Instruction::Kind::view) continue;
    if (step.kind == Instruction::Kind::head && is_idle(step.outputs[0])) continue;
    while (step.op != nullptr && step.op->has_optional_outputs && step.outputs.size() > 1 &&
           is_idle(step.outputs.back()))
      step.outputs.pop_back();
    kept.push_back(std::move(step));
    if (i < backward_begin) program_.backward_begin = kept.size();
  }
  program_.instructions = std::move(kept);
  return std::move(program_);
}

}  // namespace tensorvet
