#pragma once

#include <optional>

#include "fuzzing/corpus.hpp"
#include "fuzzing/engine.hpp"

namespace tensorvet::cli {

// Each is the name of one of the project's targets, or the path of a program that
// tensorvet_add_fuzzer made. None means all of the project's.
std::vector<FuzzProgram> fuzz_programs(const Strings& targets, Engine engine);

bool is_program_path(const std::string& target);

// The corpus/ of the checkout that this program was built in. An installed one has none.
std::optional<Path> checkout_corpus();

}  // namespace tensorvet::cli
