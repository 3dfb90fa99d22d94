#pragma once

#include <optional>

#include "gpu/machine/decoder/code.hpp"
#include "gpu/ptx/syntax.hpp"

namespace tensorvet::gpu {

// The names that a function finds outside itself.
class Symbols {
 public:
  // What the system keeps of each block's shared memory, which cooperative groups use.
  static constexpr uint32_t kReservedShared = 0;

  virtual ~Symbols() = default;

  // Of a variable in global or constant memory, or of a function.
  virtual std::optional<uint64_t> address_of(std::string_view name) = 0;

  // The number of a shared variable: the module's, or a function's own.
  virtual std::optional<uint32_t> shared_named(std::string_view name) = 0;
  virtual uint32_t shared_declared(const ptx::Variable& variable) = 0;
};

// An instruction that the machine lacks becomes an operation that refuses. Throws Error on
// malformed PTX.
Code decode(const ptx::Module& module, const ptx::Function& function, Symbols& symbols);

// Not the toolkit's or the system's.
bool is_users_file(std::string_view path);

}  // namespace tensorvet::gpu
