#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "ops/operator.hpp"

namespace tensorvet {

// The dtypes in which something runs an operator, and the arithmetic that it claims for them.
struct OperatorSupport {
  static constexpr std::string_view kEveryOperator = "*";

  std::string op;
  DTypeSet dtypes;
  Arithmetic arithmetic;

  bool covers(std::string_view name) const { return op == name || op == kEveryOperator; }
  bool operator==(const OperatorSupport&) const = default;
};

// One operator on tensors that lie on a device. Inputs have any layout. Outputs are allocated, with
// their inferred types; one that runs in place is the very view of an input.
struct OperatorCall {
  const Operator& op;
  const Attributes& attributes;  // With the defaults filled in.
  std::span<const std::optional<Tensor>> inputs;
  std::span<const Tensor> outputs;

  const Tensor& input(size_t position) const;
  bool has(size_t position) const { return position < inputs.size() && inputs[position]; }
};

// A device saw its own threads conflict.
class RaceError : public Error {
 public:
  using Error::Error;
};

// Allocates, copies, and runs one operator. Failures are thrown as Error.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual std::string description() const = 0;
  virtual std::vector<OperatorSupport> operators() const = 0;

  virtual std::shared_ptr<Storage> allocate(size_t size) = 0;

  // Each copies a whole storage.
  virtual void upload(ByteView from, Storage& to) = 0;
  virtual void download(const Storage& from, std::span<uint8_t> to) = 0;

  virtual void run(const OperatorCall& call) = 0;

  // Where a device is free to order its work, `seed` picks the order of the calls that follow.
  virtual void schedule(uint64_t /*seed*/) {}

  std::shared_ptr<Storage> to_device(const Storage& host);
  Tensor to_host(const Tensor& tensor);
};

}  // namespace tensorvet
