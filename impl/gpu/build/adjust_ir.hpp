#pragma once

#include <string>
#include <string_view>

namespace tensorvet {

// Takes clang's unoptimised IR as text, and makes it behave as a GPU does in three ways that no
// flag can. A struct's copy needs the struct's alignment, since a vector load is one. A local array
// may be accessed as vectors, since it is in registers. A 32-bit shift by 32 or more gives zero.
std::string adjusted_for_gpu(std::string_view llvm_ir);

}  // namespace tensorvet
