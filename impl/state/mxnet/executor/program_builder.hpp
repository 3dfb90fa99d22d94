#pragma once

#include "state/mxnet/executor/program.hpp"

namespace tensorvet {

// Turns terms into instructions. A term's number is that of its value.
class ProgramBuilder final : public Composer {
 public:
  ProgramBuilder();

  // What follows is of this node, and runs in this context.
  void enter(size_t node, Context context);

  size_t size() const { return program_.instructions.size(); }
  void begin_backward() { program_.backward_begin = size(); }

  Term bound(const DeviceArray& array);
  Term head(size_t position, DType dtype, const Dims& dims);
  std::vector<Term> on_host(const std::vector<Term>& inputs, const std::vector<TensorType>& outputs,
                            HostWork work);
  void report(std::string name, Term value, bool is_extra = false);

  // A copy in the current context.
  Term copied(Term value);

  // The value itself, if it is there already.
  Term nearby(Term value);

  void store(Term value, const DeviceArray& array);

  // Reverse mode through the instructions from `begin` to `end`. `gradients` comes with those of
  // the results, by value, and leaves with those of the `sources` that any reaches.
  void differentiate(size_t begin, size_t end, const std::vector<Term>& sources,
                     std::map<size_t, Term>& gradients);

  // Another number for the same value, so that two uses of it get a gradient each.
  Term alias(Term value);

  Program finish() &&;

 private:
  void record(TermStep step) override;
  void add(Instruction instruction);
  Term temporary(const TensorType& type);
  void give_buffer(size_t value, std::optional<DeviceArray> array = {},
                   std::optional<Tensor> constant = {});
  std::vector<Term> gradients_of(const Instruction& call, const std::vector<Term>& heads,
                                 const std::vector<bool>& wanted);

  Program program_;
  size_t node_ = 0;
  Context context_;
};

}  // namespace tensorvet
