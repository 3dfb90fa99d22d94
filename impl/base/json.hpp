#pragma once

// Slow to compile: include this only from .cpp files.
#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

namespace tensorvet {

using Json = nlohmann::ordered_json;

// Also refuses a repeated key, and nesting or objects far beyond those of any format here.
Json parse_json(std::string_view text);

// Bytes that are not UTF-8 become U+FFFD. A negative indent gives one line.
std::string json_text(const Json& json, int indent = -1);

}  // namespace tensorvet
