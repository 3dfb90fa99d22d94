#pragma once

#include "state/mxnet/symbols/symbol.hpp"

// MXNet's symbol file, of any era. docs/symbols.md describes it.

namespace tensorvet {

inline constexpr int64_t kWrittenMxnetVersion = 10901;
inline constexpr uint64_t kMaxSymbolFileBytes = uint64_t{256} << 20;

struct SymbolFile {
  Symbol symbol;
  ShapeMode mode;
  int64_t mxnet_version;  // 800 if the file does not say.
};

// Whether a file that begins so is JSON, and so is no array file.
bool looks_like_symbol_json(std::string_view first_bytes);

// Applies MXNet's upgrades. Errors name the node.
SymbolFile read_symbol_json(std::string_view text);

// Byte for byte in the layout of MXNet 1.9.1. Throws if a shape has no spelling in the mode.
std::string write_symbol_json(const Symbol& symbol, ShapeMode mode = ShapeMode::legacy);

}  // namespace tensorvet
