#pragma once

#include "state/mxnet/executor/loaded_program.hpp"

namespace tensorvet {

// The nodes as MXNet prints them, and then each instruction with the blocks that it writes.
std::string debug_text(const SymbolGraph& graph, const LoadedProgram& loaded);

}  // namespace tensorvet
