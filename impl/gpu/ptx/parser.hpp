#pragma once

#include "gpu/ptx/syntax.hpp"

namespace tensorvet::ptx {

inline constexpr uint64_t kMaxTextBytes = uint64_t{1} << 30;
inline constexpr uint64_t kMaxVariableBytes = uint64_t{1} << 36;
inline constexpr uint64_t kMaxRegisters = uint64_t{1} << 22;  // Of a function.
inline constexpr int kMaxNesting = 64;

// Both throw Error, with the line, on what is malformed or past a limit.

// The text must outlive the result. Bodies are only skimmed, since most of a large file never runs.
Module parse_module(std::string_view text);

Body parse_body(const Function& function);

}  // namespace tensorvet::ptx
