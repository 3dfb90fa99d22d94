#pragma once

#include "formats/json_node.hpp"
#include "harness/finding.hpp"

// A whole finding, as a fuzz target or a shard hands it over. Only a release reads its own.

namespace tensorvet {

Json cause_json(const Cause& cause);
Cause read_cause(const JsonNode& node);

DTypeSet read_dtypes(const JsonNode& node);
Strings read_texts(const JsonNode& node);
std::map<std::string, std::string> read_named_texts(const JsonNode& node);

Json whole_finding_json(const Finding& finding);
Finding read_whole_finding(const JsonNode& node);

}  // namespace tensorvet
