#pragma once

#include <gtest/gtest.h>

#include "base/files.hpp"
#include "state/arrays/array_file.hpp"

// Tests against real programs. Each has a script in peers/, and a variable that names a Python with
// the program installed. ci/test sets all of them but PyTorch's.

namespace tensorvet {

class PeerTest : public testing::Test {
 protected:
  PeerTest();

  // Runs the script on the folder. A failure has all that it printed.
  testing::AssertionResult run_peer(const char* variable, std::string_view script) const;

  ArrayList load(const std::string& name) const;
  std::string contents(const std::string& name) const;

  const std::shared_ptr<const Path> scratch = temporary_folder();
  const Path folder = *scratch;
};

}  // namespace tensorvet
