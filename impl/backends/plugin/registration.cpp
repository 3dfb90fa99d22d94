#include "backends/plugin/registration.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <set>

#include "case/state_step.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

std::string_view text_or_empty(const char* text) { return text != nullptr ? text : ""; }

DTypeSet dtypes_named(const char* text) {
  std::string spaced(text_or_empty(text));
  std::ranges::replace(spaced, ',', ' ');
  DTypeSet dtypes;
  for (const std::string_view name : split(spaced, " ")) {
    if (!name.empty()) dtypes = dtypes | DTypeSet{parse_dtype(name)};
  }
  for (const DType dtype : dtypes.members()) {
    if (row_of(dtype).bits < 8) fail("a plugin cannot take {}, which is packed", name_of(dtype));
  }
  return dtypes.empty() ? kDefaultDTypes : dtypes;
}

Limits limits_of(const tensorvet_binding& binding) {
  if (std::min<int64_t>(
          {binding.min_rank, binding.max_rank, binding.multiple, binding.last_multiple}) < 0)
    fail("a rank or a multiple is negative");
  Limits limits{.min_rank = binding.min_rank,
                .max_rank = binding.max_rank > 0 ? binding.max_rank : INT64_MAX,
                .multiple = std::max<int64_t>(binding.multiple, 1),
                .empty = binding.no_empty == 0,
                .broadcast = binding.no_broadcast == 0,
                .layouts = binding.layouts == TENSORVET_ANY_STRIDES ? Limits::Layouts::any
                           : binding.layouts == TENSORVET_CONTIGUOUS
                               ? Limits::Layouts::contiguous
                               : Limits::Layouts::no_negative_strides,
                .attributes = parse_attribute_limits(text_or_empty(binding.attributes))};
  const bool writes = binding.in_place != 0 || !text_or_empty(binding.spec).empty();
  limits.writable = writes ? Limits::Writable::contiguous : Limits::Writable::none;
  if (limits.min_rank > limits.max_rank) fail("min_rank is above max_rank");
  if (binding.last_multiple > 1) limits.multiples[-1] = binding.last_multiple;
  return limits;
}

// No exception may pass through the plugin's frames, so the first error is kept for later.
struct Registrar : tensorvet_registry {
  static Registrar& of(tensorvet_registry* registry) { return *static_cast<Registrar*>(registry); }

  template <class Action>
  void attempt(std::string_view what, const char* name, Action action) {
    try {
      at_place(formatted("the {} of '{}'", what, text_or_empty(name)), action);
    } catch (const Error& refusal) {
      if (error.empty()) error = refusal.what();
    }
  }

  void add(const tensorvet_binding* given) {
    tensorvet_binding binding{};
    std::memcpy(&binding, given,
                version == 1 ? offsetof(tensorvet_binding, same_bits) : sizeof binding);
    OperatorSupport support{std::string(text_or_empty(binding.op)), dtypes_named(binding.dtypes),
                            declared_arithmetic(binding.accumulate, binding.ulps,
                                                binding.flush_to_zero != 0, binding.tf32 != 0),
                            limits_of(binding), std::string(text_or_empty(binding.spec))};
    support.same_bits = parse_invariances(binding.same_bits);
    if (support.spec.empty()) {
      operator_named(support.op);
    } else {
      if (binding.run == nullptr) fail("its run is null");
      if (binding.dtypes == nullptr) support.dtypes = {DType::float32};
    }
    for (const OperatorSupport& earlier : made->capabilities.operators) {
      const DTypeSet twice = earlier.dtypes & support.dtypes;
      if (earlier.op == support.op && !twice.empty())
        fail("{} is already bound", joined(twice.names()));
    }
    made->capabilities.operators.push_back(support);
    made->capabilities.in_place = made->capabilities.in_place || binding.in_place != 0;
    made->bindings.push_back(binding);
    if (support.spec.empty()) made->bindings.back().spec = nullptr;
  }

  void add(const tensorvet_hook& given) {
    StepSupport support{std::string(text_or_empty(given.name)), dtypes_named(given.dtypes),
                        parse_attribute_limits(text_or_empty(given.attributes))};
    if (!is_state_step(support.name)) fail("there is no such step");
    if (given.run == nullptr) fail("its run is null");
    if (made->capabilities.offers(support.name)) fail("it is given twice");
    support.takes_others = support.attributes.erase("*") > 0;
    made->capabilities.steps.push_back(std::move(support));
    made->hooks.push_back(given);
  }

  Registration* made;
  const Settings* settings;
  uint32_t version;
  std::set<std::string> read_settings;
  std::string error;
};

}  // namespace

Registration::Registration(uint32_t version, RegisterPlugin register_plugin,
                           const Settings& settings) {
  if (version < 1 || version > TENSORVET_ABI_VERSION) {
    fail(
        "the plugin was built with version {} of tensorvet_plugin.h, and this tensorvet has "
        "version {}; build it again with this one's header",
        version, TENSORVET_ABI_VERSION);
  }
  Registrar registrar{{}, this, &settings, version};
  registrar.bind = [](tensorvet_registry* registry, const tensorvet_binding* binding) {
    Registrar::of(registry).attempt("binding", binding->op,
                                    [&] { Registrar::of(registry).add(binding); });
  };
  registrar.hook = [](tensorvet_registry* registry, const tensorvet_hook* hook) {
    Registrar::of(registry).attempt("hook", hook->name,
                                    [&] { Registrar::of(registry).add(*hook); });
  };
  registrar.setting = [](tensorvet_registry* registry, const char* key) -> const char* {
    Registrar& self = Registrar::of(registry);
    self.read_settings.emplace(key);
    return self.settings->contains(key) ? self.settings->at(key).c_str() : nullptr;
  };
  register_plugin(&registrar);

  if (!registrar.error.empty()) throw Error(registrar.error);
  if (bindings.empty() && hooks.empty()) fail("the plugin binds no operator and hooks no step");
  for (const auto& [key, value] : settings) {
    if (!registrar.read_settings.contains(key)) fail("the plugin read no setting '{}'", key);
  }
  run_graph = registrar.run_graph;
  for (size_t i = 0; i < bindings.size(); ++i) {
    if (bindings[i].run == nullptr && run_graph == nullptr)
      fail("the binding of '{}': its run is null", capabilities.operators[i].op);
  }
  is_cuda = registrar.cuda != 0;
  capabilities.graphs = run_graph != nullptr;
  capabilities.description =
      registrar.versions != nullptr
          ? registrar.versions
          : formatted("{}, {}", counted(bindings.size(), "binding"), counted(hooks.size(), "hook"));
}

const tensorvet_binding& Registration::binding_for(std::string_view op, DType dtype) const {
  const OperatorSupport* support = capabilities.find({.op = std::string(op)}, dtype);
  TV_ASSERT(support != nullptr);
  return bindings[support - capabilities.operators.data()];
}

}  // namespace tensorvet
