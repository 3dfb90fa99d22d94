// PYBIND11_MODULE and TORCH_LIBRARY, for functions of tensors, numbers, strings and lists of those.

#pragma once

#include <utility>

#include <tensorvet_torch/tensor.hpp>

namespace tensorvet_torch {

inline void require_kind(bool fits, const char* wanted) {
  if (!fits) throw TypeError(c10::str("incompatible function arguments: one is no ", wanted));
}

// How a parameter of this type is given its value, and what a schema calls it.
template <class Type, class = void>
struct Parameter;

template <class Number>
struct Parameter<Number, std::enable_if_t<std::is_arithmetic_v<Number>>> {
  static constexpr bool kIsWhole = std::is_integral_v<Number>;

  static std::string name() {
    return std::is_same_v<Number, bool> ? "bool" : kIsWhole ? "int" : "float";
  }
  static Number of(const Value& it) {
    // pybind11 takes anything with __float__ or __index__.
    if (it.kind == Value::kTensor) return at::Tensor(it).item<Number>();
    const bool is_whole = it.kind == Value::kWhole || it.kind == Value::kFlag;
    const bool fits = std::is_same_v<Number, bool> ||
                      static_cast<int64_t>(static_cast<Number>(it.whole)) == it.whole;
    require_kind(kIsWhole ? is_whole && fits : is_whole || it.kind == Value::kReal, name().c_str());
    return kIsWhole ? static_cast<Number>(it.whole) : static_cast<Number>(it.real);
  }
};

#define TENSORVET_PARAMETER(Type, its_name, fits, value) \
  template <>                                            \
  struct Parameter<Type> {                               \
    static std::string name() { return its_name; }       \
    static Type of(const Value& it) {                    \
      require_kind(fits, its_name);                      \
      return value;                                      \
    }                                                    \
  };
TENSORVET_PARAMETER(at::Tensor, "Tensor", it.kind == Value::kTensor, at::Tensor(it))
TENSORVET_PARAMETER(std::string, "str", it.kind == Value::kText, it.text)
TENSORVET_PARAMETER(c10::ScalarType, "ScalarType", it.kind == Value::kDType,
                    c10::ScalarType(it.whole))
TENSORVET_PARAMETER(c10::Device, "Device", it.kind == Value::kDevice, c10::DeviceType(it.whole))
TENSORVET_PARAMETER(c10::Scalar, "Scalar", it.kind == Value::kReal || it.kind == Value::kWhole,
                    it.kind == Value::kReal ? c10::Scalar(it.real) : c10::Scalar(it.whole))
#undef TENSORVET_PARAMETER

template <>
struct Parameter<void> {
  static std::string name() { return "()"; }
};

template <class Item>
struct Parameter<std::optional<Item>> {
  static std::string name() { return Parameter<Item>::name() + "?"; }
  static std::optional<Item> of(const Value& it) {
    return it.kind == Value::kNone ? std::nullopt : std::optional(Parameter<Item>::of(it));
  }
};

template <class Item>
struct Parameter<std::vector<Item>> {
  static std::string name() { return Parameter<Item>::name() + "[]"; }
  static std::vector<Item> of(const Value& it) {
    require_kind(it.kind == Value::kList, "list");
    std::vector<Item> items;
    for (const Value& item : it.items) items.push_back(Parameter<Item>::of(item));
    return items;
  }
};

template <class Item>
struct Parameter<c10::ArrayRef<Item>> : Parameter<std::vector<Item>> {};

template <class... Items>
struct Parameter<std::tuple<Items...>> {
  static std::string name() {
    const std::string items =
        (std::string() + ... + (", " + Parameter<std::decay_t<Items>>::name()));
    return "(" + items.substr(2) + ")";
  }
  static std::tuple<Items...> of(const Value& it) {
    require_kind(it.items.size() == sizeof...(Items), "tuple of that length");
    size_t at = 0;
    return {Parameter<Items>::of(it.items[at++])...};
  }
};

template <class First, class Second>
struct Parameter<std::pair<First, Second>> : Parameter<std::tuple<First, Second>> {};

// Returns its number, by which Python calls it.
template <class Result, class... Types>
size_t keep(std::function<Result(Types...)> function) {
  extension().functions.push_back([function](const Value& given) -> std::string {
    if (given.items.size() != sizeof...(Types))
      throw TypeError(c10::str("incompatible function arguments: it takes ", sizeof...(Types)));
    [[maybe_unused]] size_t at = 0;
    std::tuple<decltype(Parameter<std::decay_t<Types>>::of(given))...> arguments{
        Parameter<std::decay_t<Types>>::of(given.items[at++])...};
    if constexpr (std::is_void_v<Result>) {
      std::apply(function, arguments);
      return "null";
    } else {
      return Argument(std::apply(function, arguments)).json;
    }
  });
  return extension().functions.size() - 1;
}

template <class Result, class... Types>
std::string schema_of(const std::function<Result(Types...)>&) {
  [[maybe_unused]] int at = 0;
  std::string list;
  ((list += c10::str(at == 0 ? "" : ", ", Parameter<std::decay_t<Types>>::name(), " _", at), ++at),
   ...);
  return "(" + list + ") -> " + Parameter<std::decay_t<Result>>::name();
}

template <class... Items>
void tell(const char* name, const Items&... items) {
  ask((json_string(name) + ... + ("," + Argument(items).json)));
}

inline std::string failure(const char* type, const std::string& text) {
  return json_string(type) + "," + json_string(text);
}

// Its caller was compiled to expect no exception. The tensors that it holds are never released.
TENSORVET_PRIVATE inline void leave(const std::string& why) {
  if (extension().way_out == nullptr) std::abort();
  extension().reply = failure("RuntimeError", why);
  std::longjmp(*extension().way_out, 1);
}

struct Initializer {
  explicit Initializer(void (*run)()) { extension().initializers.push_back(run); }
};

}  // namespace tensorvet_torch

#define TENSORVET_EXPORT extern "C" inline __attribute__((used, visibility("default")))

// Function -1 is the initializers. A failure comes back as the name of an exception, and its text.
TENSORVET_EXPORT const char* tensorvet_call(const char* (*ask_python)(const char*),
                                            int64_t function, const char* arguments) {
  using namespace tensorvet_torch;
  Extension& it = extension();
  it.ask_python = ask_python;
  std::jmp_buf way_out;
  std::jmp_buf* const outer = std::exchange(it.way_out, &way_out);
  try {
    if (setjmp(way_out) == 0) {
      for (size_t i = 0; function < 0 && i < it.initializers.size(); ++i) it.initializers[i]();
      it.reply = function < 0 ? "null" : it.functions[function](Value::read(arguments));
    }
  } catch (const PythonError& error) {
    it.reply = failure("Python", error.what());
  } catch (const TypeError& error) {
    it.reply = failure("TypeError", error.what());
  } catch (const std::exception& error) {
    it.reply = failure("RuntimeError", error.what());
  } catch (...) {
    it.reply = failure("RuntimeError", "an unknown exception");
  }
  it.way_out = outer;
  return (it.reply = message_of(it.reply)).c_str();
}

// The linker puts these two in place of the C library's. Host code often refuses a shape by one.
TENSORVET_EXPORT void __wrap___assert_fail(const char* condition, const char*, unsigned line,
                                           const char*) {
  tensorvet_torch::leave(c10::str("the assertion `", condition, "' failed, at line ", line));
}

TENSORVET_EXPORT void __wrap_exit(int status) {
  tensorvet_torch::leave(c10::str("it calls exit(", status, ")"));
}

namespace pybind11 {

struct arg {
  explicit arg(const char* its_name) : name(its_name) {}

  arg operator=(const tensorvet_torch::Argument& value) const {
    arg with_default(name);
    with_default.fallback = {value};
    return with_default;
  }

  const char* name;
  std::vector<tensorvet_torch::Argument> fallback;  // One, or none.
};

inline std::nullopt_t none() { return std::nullopt; }

struct gil_scoped_release {};

template <class...>
struct call_guard {};

class module_ {
 public:
  template <class Function, class... Extras>
  module_& def(const char* name, Function function, const Extras&... extras) {
    std::vector<tensorvet_torch::Argument> parameters;
    [[maybe_unused]] const auto add = [&](const auto& extra) {
      if constexpr (std::is_same_v<std::decay_t<decltype(extra)>, arg>)
        parameters.push_back({extra.name, extra.fallback});
    };
    (add(extras), ...);
    tensorvet_torch::tell(":function", name, tensorvet_torch::keep(std::function(function)),
                          parameters);
    return *this;
  }

  std::string& doc() { return doc_; }

 private:
  std::string doc_;
};

using module = module_;

}  // namespace pybind11

namespace py = pybind11;

namespace c10 {
enum class DispatchKey : int8_t { CPU, CUDA };
}

namespace torch {

class Library {
 public:
  Library(const char* its_namespace, const char* key) : namespace_(its_namespace), key_(key) {}

  Library& def(const std::string& schema) {
    tensorvet_torch::tell(":define", namespace_, schema);
    return *this;
  }

  template <class Function>
  Library& def(const std::string& name, Function function) {
    const size_t end = name.find('(');
    def(end == std::string::npos ? name + tensorvet_torch::schema_of(std::function(function))
                                 : name);
    return impl(name.substr(0, end), function);
  }

  template <class Function>
  Library& impl(const std::string& name, Function function) {
    tensorvet_torch::tell(":implement", namespace_, name, key_,
                          tensorvet_torch::keep(std::function(function)));
    return *this;
  }

  template <class Key, class Function>
  Library& impl(const std::string& name, Key key, Function function) {
    Library(namespace_, key == Key::CUDA ? "CUDA" : "CPU").impl(name, function);
    return *this;
  }

 private:
  const char* namespace_;
  const char* key_;
};

}  // namespace torch

#define TENSORVET_JOIN_(a, b) a##b
#define TENSORVET_JOIN(a, b) TENSORVET_JOIN_(a, b)
#define TENSORVET_TEXT_(a) #a
#define TENSORVET_TEXT(a) TENSORVET_TEXT_(a)
#define TENSORVET_INITIALIZER(function, Type, m, ...)                                 \
  static void function(Type&);                                                        \
  static const ::tensorvet_torch::Initializer TENSORVET_JOIN(function, _at_load)([] { \
    Type it{__VA_ARGS__};                                                             \
    function(it);                                                                     \
  });                                                                                 \
  static void function(Type& m)

#define PYBIND11_MODULE(name, m) TENSORVET_INITIALIZER(tensorvet_module, ::pybind11::module_, m)
#define TORCH_LIBRARY_IMPL(name, key, m)                                                      \
  TENSORVET_INITIALIZER(TENSORVET_JOIN(tensorvet_library_, __COUNTER__), ::torch::Library, m, \
                        TENSORVET_TEXT(name), #key)
#define TORCH_LIBRARY(name, m) TORCH_LIBRARY_IMPL(name, CompositeImplicitAutograd, m)
#define TORCH_LIBRARY_FRAGMENT TORCH_LIBRARY
#define TORCH_FN(function) function
