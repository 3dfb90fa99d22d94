#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <string>

#include "base/files.hpp"
#include "case/case.hpp"

namespace tensorvet {

// Tests whose names come from a registry or a folder.
void register_test(const std::string& suite, const std::string& name, std::function<void()> body);
void register_properties();
void register_corpus();

Tensor floats(const Dims& dims, const Reals& values, DType dtype = DType::float32);
Tensor integers(const Dims& dims, const Dims& values, DType dtype = DType::int64);
Tensor halves(const Dims& dims, const Reals& values);
Tensor filled(const Dims& dims, double value, DType dtype = DType::float32);

// An int64 vector, such as a list of axes.
Tensor list(const Dims& values);

// "float32[2] 1, 2"
std::string shown(const Tensor& tensor);

// Spaces are ignored.
Bytes from_hex(std::string hex);

Bytes bytes_in(const Path& path);

// A file under fixtures/.
Bytes fixture(const std::string& name);

// A file under TENSORVET_PUBLIC_FILES, which must be set.
Path public_file(const std::string& name);

// Calls a reader of a ByteReader on these bytes.
template <class Read>
auto read_from(ByteView bytes, Read read) {
  MemoryReader reader(bytes);
  return read(reader);
}

// An operator_values case of one step.
Case case_of(const std::string& op, const std::vector<Tensor>& inputs, Attributes attributes = {});

// Whether `action` throws an Error whose message contains `words`.
testing::AssertionResult refuses(const std::function<void()>& action, std::string_view words);
testing::AssertionResult contains(const std::string& text, std::string_view words);

}  // namespace tensorvet

#define SKIP_WITHOUT(variable) \
  if (std::getenv(variable) == nullptr) GTEST_SKIP() << (variable) << " is not set"

#define EXPECT_REFUSED(expression, words) \
  EXPECT_TRUE(::tensorvet::refuses([&] { static_cast<void>(expression); }, words))
