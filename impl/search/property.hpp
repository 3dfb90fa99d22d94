#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ops/draw/draw.hpp"
#include "triage/oracle.hpp"

namespace tensorvet {

struct FusedKernel;

// What a generator may draw.
struct Domain {
  struct Entry {
    const Operator* op;
    DTypeSet dtypes;  // Not empty.
  };

  std::vector<Entry> operators;
  DTypeSet dtypes = kAllDTypes;  // Of tensors that no operator takes.
  bool in_place = true;
  std::shared_ptr<const Capabilities> backend = Capabilities::everything();
  std::shared_ptr<const FusedKernel> kernel;  // The one to draw calls of, if any.
  Scale scale = Scale::usual;
  std::string binding;  // The named object to draw cases of, if any.

  bool offers(std::string_view step) const { return backend->offers(step); }
  bool allows(std::string_view step, std::string_view attribute, const Attribute& value) const {
    return backend->allows(step, attribute, value);
  }

  // Empty if that operator is not among them.
  DTypeSet dtypes_of(std::string_view op) const;

  // The dtypes that this step is offered in.
  DTypeSet dtypes_for(std::string_view step) const;

  const OperatorSupport& support_of(const Operator& op, DType dtype, bool backward) const;

  static Domain everything();
  static Domain of(std::span<const OperatorSupport> offered, DTypeSet dtypes, bool in_place);
};

// A claim about a backend, stated once. Its name is also its fuzz target, its RapidCheck test, its
// --property value and its folder in corpus/.
struct Property {
  std::string_view name;
  std::string_view claim;
  Subject subject;
  DTypeSet dtypes = kAllDTypes;  // A domain must have one of these.

  // The hooks that a backend must have, as in "Save Load" or "Update SaveStates|CopyUpdater". The
  // first says in which dtypes. Empty if it must have every step.
  std::string_view hooks;

  // A valid case, whatever the choices.
  Case (*draw)(Choices&, const Domain&);

  Check check;
  // May add to the explanation of a shrunk failure, with runs of its own.
  void (*explain)(const Domain&, Backend&, Finding&) = nullptr;

  // Of a property of state: its tasks beside a whole set of operators, which have hundreds.
  size_t share = 1;

  // How many rungs of the ladder of sizes its tasks climb.
  size_t rungs = 0;

  // Whether the first thing that `check` runs is the case itself.
  bool begins_with_its_case() const {
    return subject == Subject::operators || subject == Subject::gradients ||
           subject == Subject::graphs || draws_sequences();
  }

  bool draws_sequences() const {
    return subject == Subject::calls || subject == Subject::invariances;
  }

  // The part of a domain that it has cases for.
  Domain narrowed(Domain domain) const;

  Case generate(Choices& choices, const Domain& domain) const;
};

using Properties = std::span<const Property>;

// The first. There is one for operators, one for graphs and one for calls.
const Property& property_for(Properties properties, Subject subject);

// Throws if there is none of that name.
const Property& property_named(Properties properties, std::string_view name);

}  // namespace tensorvet
