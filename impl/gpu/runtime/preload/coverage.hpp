#pragma once

#include "base/json.hpp"
#include "gpu/runtime/runtime.hpp"

namespace tensorvet::gpu::runtime {

// As in {"sum.cu": {"7": true}}.
inline Json coverage_as_json() {
  Json files = Json::object();
  for (const auto& [file, lines] : machine().coverage()) {
    for (const auto& [line, has_run] : lines) files[file][std::to_string(line)] = has_run;
  }
  return files;
}

}  // namespace tensorvet::gpu::runtime
