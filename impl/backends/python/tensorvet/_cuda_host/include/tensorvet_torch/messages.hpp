// How an extension and Python speak. The extension writes JSON, and Python writes words, each value
// after a letter for its kind. tensorvet/_cuda_host/forwarding.py is the other side.

#pragma once

#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

// Each extension has its own.
#define TENSORVET_PRIVATE __attribute__((visibility("hidden")))

namespace c10 {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;

  const char* what_without_backtrace() const { return what(); }
};

template <class... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream text;
  static_cast<void>((text << ... << parts));
  return text.str();
}

}  // namespace c10

namespace tensorvet_torch {

// Python has raised it, and will do so again once the extension has unwound.
struct PythonError : c10::Error {
  using c10::Error::Error;
};

// An argument does not fit its parameter.
struct TypeError : c10::Error {
  using c10::Error::Error;
};

struct Value;

struct Extension {
  const char* (*ask_python)(const char*) = nullptr;
  // Handles of tensors. Python may be gone when one is released, so the next message tells it.
  std::string released;
  std::vector<void (*)()> initializers;
  std::vector<std::function<std::string(const Value&)>> functions;
  std::string reply;
  std::jmp_buf* way_out = nullptr;  // Of the call that is running.
};

TENSORVET_PRIVATE inline Extension& extension() {
  static Extension& it = *new Extension();
  return it;
}

// What is known of a tensor that Python holds.
struct TensorFacts {
  TensorFacts() = default;
  TensorFacts(const TensorFacts&) = delete;
  TensorFacts& operator=(const TensorFacts&) = delete;
  ~TensorFacts() { extension().released += " " + std::to_string(handle); }

  int64_t handle = 0;
  int64_t dtype = 0;
  int64_t width = 0;
  int64_t is_cuda = 0;
  int64_t is_contiguous = 0;
  int64_t address = 0;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
};

struct Value {
  enum Kind : char {
    kNone = 'N',
    kFlag = 'B',
    kWhole = 'I',
    kReal = 'R',
    kText = 'S',
    kList = 'L',
    kTensor = 'T',
    kDType = 'D',
    kDevice = 'V',
    kError = 'E',
  };

  static Value read(const char*& next) {
    const auto whole = [&] { return std::strtoll(next, const_cast<char**>(&next), 10); };
    while (*next == ' ') ++next;
    Value it;
    it.kind = static_cast<Kind>(*next++);
    if (it.kind == kReal) {
      it.real = std::strtod(next, const_cast<char**>(&next));
    } else if (it.kind != kNone) {
      it.real = static_cast<double>(it.whole = whole());
    }
    if (it.kind == kText || it.kind == kError) {
      it.text.assign(next + 1, it.whole);
      next += 1 + it.whole;
    }
    for (int64_t i = 0; it.kind == kList && i < it.whole; ++i) it.items.push_back(read(next));
    if (it.kind != kTensor) return it;
    TensorFacts& facts = *(it.tensor = std::make_shared<TensorFacts>());
    facts.handle = it.whole;
    for (int64_t* field :
         {&facts.dtype, &facts.width, &facts.is_cuda, &facts.is_contiguous, &facts.address})
      *field = whole();
    for (int64_t rank = whole(); rank > 0; --rank) {
      facts.sizes.push_back(whole());
      facts.strides.push_back(whole());
    }
    return it;
  }

  Kind kind = kNone;
  int64_t whole = 0;
  double real = 0;
  std::string text;
  std::vector<Value> items;
  std::shared_ptr<TensorFacts> tensor;
};

inline std::string json_string(const std::string& text) {
  std::string json = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') json += '\\';
    json += letter;
  }
  return json + '"';
}

// `body` is the items of a list.
inline std::string message_of(const std::string& body) {
  std::string released;
  released.swap(extension().released);
  return "[\"" + released + "\"," + body + "]";
}

inline Value ask(const std::string& body) {
  const char* reply = extension().ask_python(message_of(body).c_str());
  Value value = Value::read(reply);
  if (value.kind == Value::kError) throw PythonError(value.text);
  return value;
}

}  // namespace tensorvet_torch
