#pragma once

#include "state/mxnet/executor/bound_graph.hpp"
#include "state/mxnet/symbols/lowering.hpp"

// A bound graph as a list of instructions, for training or for inference.

namespace tensorvet {

// Memory that one instruction writes, or that is there from the start.
struct ProgramBuffer {
  Context context;
  int64_t bytes;
  std::optional<DeviceArray> array;  // The caller's.
  std::optional<Tensor> constant;    // On the host.

  bool is_temporary() const { return !array && !constant; }
};

// All of a buffer, row-major. A reshape is another value of the same buffer.
struct ProgramValue {
  size_t buffer;
  DType dtype;
  Dims dims;
};

struct Instruction {
  enum class Kind : uint8_t {
    call,    // An operator.
    view,    // Nothing is run. It is kept so that a gradient can follow it.
    copy,    // Within a context or between two.
    host,    // `work`.
    head,    // Takes in the head gradient of output `position`.
    report,  // Shows its input to the monitor.
  };

  Kind kind;
  size_t node;
  std::vector<size_t> inputs;  // Values. 0 is an omitted one.
  std::vector<size_t> outputs;
  const Operator* op = nullptr;
  Attributes attributes;
  HostWork work;
  size_t position = 0;
  std::string name;       // Of a report.
  bool is_extra = false;  // A report that only monitor_all asks for.
};

struct Program {
  std::vector<ProgramBuffer> buffers;
  std::vector<ProgramValue> values;
  std::vector<Instruction> instructions;
  size_t backward_begin = 0;
};

// Throws an Error that names the node that cannot be lowered. Layers may set `bound.states`.
Program compile(BoundGraph& bound, bool is_training);

}  // namespace tensorvet
