#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

class FunctionTest : public testing::Test {
 public:
  explicit FunctionTest(std::function<void()> body) : body_(std::move(body)) {}

  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

}  // namespace

void register_test(const std::string& suite, const std::string& name, std::function<void()> body) {
  testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                        [body = std::move(body)] { return new FunctionTest(body); });
}

Tensor floats(const Dims& dims, const Reals& values, DType dtype) {
  return Tensor::from_reals(dtype, dims, values);
}

Tensor integers(const Dims& dims, const Dims& values, DType dtype) {
  return Tensor::from_integers(dtype, dims, values);
}

Tensor halves(const Dims& dims, const Reals& values) {
  return floats(dims, values, DType::float16);
}

Tensor filled(const Dims& dims, double value, DType dtype) {
  return floats(dims, Reals(element_count(dims), value), dtype);
}

Tensor list(const Dims& values) { return integers({std::ssize(values)}, values); }

std::string shown(const Tensor& tensor) {
  const auto element = [&](uint64_t bits) { return element_text(tensor.dtype(), bits); };
  return type_text(tensor) + (tensor.size() == 0 ? "" : " ") + joined(tensor.bits(), ", ", element);
}

Bytes from_hex(std::string hex) {
  std::erase(hex, ' ');
  Bytes bytes;
  for (size_t i = 0; i < hex.size(); i += 2) {
    bytes.push_back(static_cast<uint8_t>(std::stoi(hex.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

Bytes bytes_in(const Path& path) {
  const std::string text = read_file(path, UINT32_MAX);
  return {text.begin(), text.end()};
}

Bytes fixture(const std::string& name) {
  return bytes_in(Path(TENSORVET_TESTS_DIR) / "fixtures" / name);
}

Path public_file(const std::string& name) {
  const char* folder = std::getenv("TENSORVET_PUBLIC_FILES");
  if (folder == nullptr) fail("TENSORVET_PUBLIC_FILES is not set");
  return Path(folder) / name;
}

Case case_of(const std::string& op, const std::vector<Tensor>& inputs, Attributes attributes) {
  Case the_case{.property = "operator_values", .observe = {"out"}};
  Step step{.op = op, .attributes = std::move(attributes), .outputs = {"out"}};
  for (const Tensor& tensor : inputs) {
    step.inputs.push_back(formatted("x{}", step.inputs.size()));
    the_case.inputs.push_back({step.inputs.back(), tensor});
  }
  the_case.steps.push_back(step);
  return the_case;
}

testing::AssertionResult contains(const std::string& text, std::string_view words) {
  if (text.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << words << "' is not in: " << text;
}

testing::AssertionResult refuses(const std::function<void()>& action, std::string_view words) {
  try {
    action();
  } catch (const Error& error) {
    return contains(error.what(), words);
  }
  return testing::AssertionFailure() << "nothing was refused";
}

}  // namespace tensorvet
