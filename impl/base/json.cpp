#include "base/json.hpp"

#include <set>
#include <vector>

#include "base/error.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMaxNesting = 32;
constexpr size_t kMaxKeys = 1024;

// A first pass that builds nothing. The parser alone would keep the last of two equal keys.
class JsonChecker final : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_unsigned(uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(size_t size) override { return start_object(size); }
  bool end_array() override { return end_object(); }

  bool start_object(size_t /*size*/) override {
    if (keys_.size() == kMaxNesting) fail("the JSON is nested more than {} deep", kMaxNesting);
    keys_.emplace_back();
    return true;
  }

  bool end_object() override {
    keys_.pop_back();
    return true;
  }

  bool key(std::string& name) override {
    if (!keys_.back().insert(name).second) fail("the key \"{}\" is given twice", name);
    if (keys_.back().size() > kMaxKeys) fail("an object has more than {} keys", kMaxKeys);
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    // Without the library's "[json.exception.parse_error.101]", or a whole file quoted as one
    // token.
    const std::string_view message = error.what();
    fail("not JSON: {}", message.substr(message.find("] ") + 2, 300));
  }

 private:
  std::vector<std::set<std::string>> keys_;
};

}  // namespace

Json parse_json(std::string_view text) {
  // The JSON library would take it for the end.
  if (const size_t nul = text.find('\0'); nul != std::string_view::npos)
    fail("not JSON: byte {} is a NUL, as in UTF-16; it must be UTF-8", nul);
  JsonChecker checker;
  Json::sax_parse(text, &checker);
  return Json::parse(text);
}

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tensorvet
