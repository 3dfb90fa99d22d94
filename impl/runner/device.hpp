#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "ops/core/limits.hpp"
#include "ops/core/operator.hpp"
#include "runner/claim.hpp"

namespace tensorvet {

// One operator on tensors that lie on a device. Inputs have any layout. Outputs are allocated, with
// their inferred types; one that runs in place is the very view of an input.
struct OperatorCall {
  const Operator& op;
  const Attributes& attributes;  // With the defaults filled in.
  std::span<const std::optional<Tensor>> inputs;
  std::span<const Tensor> outputs;

  const Tensor& input(size_t position) const;
  const Tensor& output() const { return outputs.front(); }
  DType data_dtype() const;  // That it is said to run in.
  bool runs_in_place(size_t output) const;
  bool has(size_t position) const { return position < inputs.size() && inputs[position]; }
};

// What fills memory before a backend may write it. As a float of any width it is finite, so that
// it cannot pass for an expected NaN.
inline constexpr uint8_t kPoisonByte = 0xCB;

// A device has no code for a valid call.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// A device's code was seen to go wrong. The message follows the step's name.
class DeviceError : public Error {
 public:
  enum class Cause : uint8_t { memory, race, launch, crash, hang, convention };

  DeviceError(Cause its_cause, const std::string& message, std::string its_signature = {},
              bool sticks = false)
      : Error(message), cause(its_cause), signature(std::move(its_signature)), is_sticky(sticks) {}

  Cause cause;
  std::string signature;  // Tells one defect from another, where the message would not.
  bool is_sticky;         // This process can never use the device again.
};

// What a device has seen of one case's calls, short of a fault.
struct DeviceNotes {
  std::string remark;                     // What may explain a wrong result.
  std::optional<DeviceError> suspicion;   // A fault only if a result is wrong.
  std::optional<DeviceError> convention;  // Worth telling only if nothing else is.
  bool is_spoilt = false;  // A call was cut short, and left state that would mislead the next.
  std::optional<Sample> sample;  // If the last call was not run whole. It has its outputs.
  InexactInstructions inexact;
};

inline constexpr double kUsualCaseSeconds = 5;

// Allocates, copies, and runs one operator. Failures are thrown as Error.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual std::string description() const = 0;
  virtual std::vector<OperatorSupport> operators() const = 0;

  // A gradient is run as the operators that it is stated in.
  virtual std::vector<OperatorSupport> gradients() const { return {}; }

  // Of the operators that a user has bound.
  virtual std::map<std::string, SourceLine> definitions() const { return {}; }

  virtual bool runs_in_place() const { return true; }
  // It runs whatever can be stated in its operators, and not only the calls that it was bound to.
  virtual bool is_a_runtime() const { return true; }

  // It checks each access that a call makes, so a call proves something even with no reference.
  virtual bool watches_accesses() const { return false; }

  virtual std::shared_ptr<Storage> allocate(size_t size) = 0;

  // For a giant: memory that holds a pattern over and over, and takes room only where it is used.
  virtual std::shared_ptr<Storage> allocate_repeating(size_t /*size*/, ByteView /*pattern*/) {
    throw Unsupported("it holds no giant tensor");
  }

  // Each copies a whole storage.
  virtual void upload(ByteView from, Storage& to) = 0;
  virtual void download(const Storage& from, std::span<uint8_t> to) = 0;

  virtual void run(const OperatorCall& call) = 0;

  // Where a device is free to order its work, `seed` picks the order of the calls that follow.
  virtual void schedule(uint64_t /*seed*/) {}

  // Those calls run on past the races that have these signatures.
  virtual void tolerate(const Strings& /*races*/) {}

  // A slow device may decline a call that would outlast this.
  virtual void allow_seconds(double /*seconds*/) {}

  virtual const DeviceNotes& notes() const;

  // Of its kernels' source. Empty unless that has changed since it was last asked for.
  virtual LineCoverage new_coverage() { return {}; }

  // As Backend::reproducer.
  virtual Files reproducer(const Case& /*the_case*/, const Claim& /*claim*/) const {
    throw Unsupported("the backend is part of tensorvet");
  }

  std::shared_ptr<Storage> to_device(const Storage& host);
  Tensor to_host(const Tensor& tensor);
};

}  // namespace tensorvet
