#pragma once

#include <optional>
#include <string>

// Names and lines from the symbols and line tables of the program and its libraries. They are read
// at the first call, so a library must be loaded before that.

namespace tensorvet::cuda_host {

struct Symbol {
  std::string name;  // Without scopes, template arguments or parameters.
  char* begin;
  size_t size;
};

std::optional<Symbol> symbol_at(const void* address);

// "softmax.cu:12", and "reduce.cuh:7 from softmax.cu:12" where that was inlined.
std::string line_of(const void* return_address);

std::string file_and_line(const char* path, int line);

}  // namespace tensorvet::cuda_host
