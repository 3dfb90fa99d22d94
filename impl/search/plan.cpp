#include "search/plan.hpp"

#include <algorithm>
#include <tuple>

#include "case/cost.hpp"
#include "case/fused_kernel.hpp"
#include "case/sequence.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

// Generators steer towards a backend's domain. What still falls outside is drawn again, unless the
// backend can refuse it.
constexpr uint64_t kRedraws = 200;
constexpr uint64_t kRedrawsOfAnEdge = 12;

constexpr size_t kOperatorsForAGraphTask = 3;
constexpr size_t kOperatorsForASequenceTask = 4;
constexpr uint64_t kCallsOfAKernelForASequence = 8;
constexpr ptrdiff_t kTasksOfACrowd = 100;
constexpr size_t kTasksForAKernel = 3;  // As many as an operator has.
constexpr size_t kMostEarlierCases = 256;
constexpr uint64_t kStretchLength = 32;
constexpr uint64_t kDefaultCasesInTask = 500;
constexpr uint64_t kRedrawsOfALargeCase = 3;

// Such a sweep may fill a default run. With few probes, its cases would share a few optimizers or
// formats, since those are drawn first.
constexpr uint64_t kProbesOfState = 256;

// After a default run's cases, each climb of the ladder follows this many small ones.
constexpr uint64_t kSmallCasesBetweenClimbs = 8000;

// Efforts: of a kernel's small cases together, and of one that is no longer small.
constexpr double kEffortOfSmallCases = 1 << 24;
constexpr double kEffortOfALargeCase = 1 << 19;

// As in "SaveStates|CopyUpdater".
bool offers_one_of(const Capabilities& backend, std::string_view alternatives) {
  return std::ranges::any_of(split(alternatives, "|"),
                             [&](std::string_view step) { return backend.offers(step); });
}

// The names that a backend gives its objects of the kind that the property is about.
Strings bindings_for(const Property& property, const Capabilities& backend) {
  const StepSupport* hook = backend.hook_for(split(property.hooks, " ").front());
  if (hook == nullptr) return {};
  const auto names = hook->attributes.find(kBindingAttribute);
  return names == hook->attributes.end() ? Strings() : names->second;
}

void add_state_task(const Property& property, Domain domain, const Strings& selected,
                    std::vector<Task>& tasks) {
  if (!has_hooks_for(property, *domain.backend)) return;
  if (!property.hooks.empty())
    domain.dtypes = domain.dtypes_for(split(property.hooks, " ").front());
  domain = property.narrowed(std::move(domain));
  if (domain.dtypes.empty()) return;
  const Strings names =
      property.hooks.empty() ? Strings() : bindings_for(property, *domain.backend);
  for (const std::string& name : names) {
    domain.binding = name;
    if (is_selected(selected, name)) tasks.push_back({&property, domain, name});
  }
  if (!names.empty() || !selected.empty()) return;
  const bool is_crowded = std::ranges::count_if(tasks, [](const Task& task) {
                            return task.property->begins_with_its_case();
                          }) >= kTasksOfACrowd;
  for (size_t copy = 0; copy < (is_crowded ? property.share : 1); ++copy)
    tasks.push_back({&property, domain, std::string(property.name), copy});
}

void add_kernel_tasks(const Property& property, const Capabilities& offered,
                      const Selection& selection, std::vector<Task>& tasks) {
  if (offered.decomposes && selection.ops.empty() && !(selection.dtypes & kFloats).empty())
    tasks.push_back({&property, {.dtypes = selection.dtypes}, std::string(property.name)});
  for (const auto* supports : {&offered.operators, &offered.gradients}) {
    for (const OperatorSupport& support : *supports) {
      const DTypeSet dtypes = support.dtypes & selection.dtypes;
      if (support.spec.empty() || dtypes.empty() || !is_selected(selection.ops, support.op))
        continue;
      const auto kernel = std::make_shared<const FusedKernel>(
          support, supports == &offered.gradients, offered.tracer ? *offered.tracer : Tracer());
      std::set<std::pair<std::string, std::string>> listed;
      for (const auto& [name, value] :
           declared_extents(kernel->is_a_task() ? Graph() : kernel->spec))
        listed.emplace(name, std::to_string(value));
      // Tasks of one subject take their seeds from this number.
      const size_t first = std::ranges::count(tasks, support.op, &Task::subject);
      for (size_t copy = 0; copy < (kernel->is_a_task() ? 1 : kTasksForAKernel); ++copy)
        tasks.push_back(
            {&property, {.dtypes = dtypes, .kernel = kernel}, support.op, first + copy, listed});
    }
  }
}

std::set<std::pair<std::string, std::string>> listed_values(const Property& property,
                                                            const Capabilities& backend,
                                                            std::string_view op) {
  std::set<std::pair<std::string, std::string>> listed;
  for (const OperatorSupport& support : backend.operators) {
    if (support.op != op || property.subject != Subject::operators) continue;
    for (const auto& [name, values] : support.limits.attributes) {
      for (const std::string& value : values) listed.emplace(name, value);
    }
  }
  return listed;
}

void add_sequence_tasks(const Property& property, Domain domain, const Selection& selection,
                        std::vector<Task>& tasks) {
  const Capabilities& backend = *domain.backend;
  const bool needs_a_promise = property.subject == Subject::invariances;
  if (selection.sizes == CaseSizes::tiny) domain.scale = Scale::tiny;
  std::vector<Domain::Entry> operators = std::exchange(domain.operators, {});
  for (const auto* supports : {&backend.operators, &backend.gradients}) {
    for (const OperatorSupport& support : *supports) {
      const DTypeSet dtypes = support.dtypes & selection.dtypes;
      if (dtypes.empty() || (needs_a_promise && support.same_bits.empty())) continue;
      if (support.spec.empty()) {
        for (const auto& [op, all] : operators) {
          if (!needs_a_promise || supports != &backend.operators || !support.covers(op->name) ||
              (all & dtypes).empty())
            continue;
          Domain own = domain;
          own.operators = {{op, all & dtypes}};
          tasks.push_back({&property, own, std::string(op->name)});
        }
      } else if (is_selected(selection.ops, support.op) &&
                 support.source != OperatorSupport::Source::task_shape) {
        const auto kernel = std::make_shared<const FusedKernel>(
            support, supports == &backend.gradients, backend.tracer ? *backend.tracer : Tracer());
        const Domain own{.dtypes = dtypes, .kernel = kernel};
        if (needs_a_promise ||
            Ladder(property, own, 0).least_input_elements() <= kMostElementsOfARepeatedCall)
          tasks.push_back({&property, own, support.op, kernel->is_backward ? 1U : 0U});
      }
    }
  }
  for (size_t first = 0; first < operators.size() && !needs_a_promise;
       first += kOperatorsForASequenceTask) {
    const auto some = std::span(operators).subspan(
        first, std::min(kOperatorsForASequenceTask, operators.size() - first));
    domain.operators.assign(some.begin(), some.end());
    tasks.push_back({&property, domain, std::string(property.name), first});
  }
}

void add_tasks(const Property& property, const Capabilities& capabilities,
               const Selection& selection, std::vector<Task>& tasks) {
  using enum Subject;
  const auto backend = std::make_shared<const Capabilities>(capabilities);
  if (property.subject == refusals && !capabilities.validates) return;
  if (property.subject == kernels)
    return add_kernel_tasks(property, capabilities, selection, tasks);
  if (property.subject == state) {
    return add_state_task(property,
                          {Domain::everything().operators, selection.dtypes, true, backend},
                          selection.ops, tasks);
  }
  Domain domain = property.narrowed(
      Domain::of(property.subject == gradients ? capabilities.gradients : capabilities.operators,
                 selection.dtypes, capabilities.in_place));
  domain.backend = backend;
  std::erase_if(domain.operators, [&](const Domain::Entry& entry) {
    return !is_selected(selection.ops, entry.op->name);
  });
  if (property.draws_sequences()) return add_sequence_tasks(property, domain, selection, tasks);
  if (property.subject != graphs) {
    for (const Domain::Entry& entry : domain.operators)
      tasks.push_back({&property,
                       {{entry},
                        domain.dtypes,
                        domain.in_place,
                        backend,
                        nullptr,
                        selection.sizes == CaseSizes::tiny ? Scale::tiny : Scale::usual},
                       std::string(entry.op->name),
                       0,
                       listed_values(property, capabilities, entry.op->name)});
    return;
  }
  // Steps that run one at a time can show little that they do not show alone.
  if (!capabilities.graphs && selection.properties.empty()) return;
  for (size_t copy = 0; copy * kOperatorsForAGraphTask < domain.operators.size(); ++copy)
    tasks.push_back({&property, domain, std::string(property.name), copy});
}

std::string why_no_tasks(Properties properties, const Capabilities& capabilities,
                         const std::string& limits) {
  for (const Property& property : properties) {
    const std::vector<std::string_view> hooks = split(property.hooks, " ");
    const auto is_offered = [&](std::string_view hook) {
      return offers_one_of(capabilities, hook);
    };
    if (std::ranges::any_of(hooks, is_offered) && !has_hooks_for(property, capabilities))
      return formatted("no property has all of its hooks; {} needs {}", property.name,
                       property.hooks);
  }
  for (const OperatorSupport& support : capabilities.operators) {
    if (!support.is_a_pattern() && support.spec.empty() && find_operator(support.op) == nullptr)
      return formatted("the reference has no operator '{}'; see `tensorvet list ops`",
                       printable(support.op));
  }
  return formatted("the backend has no operator that tensorvet knows{}; see `tensorvet list ops`",
                   limits);
}

}  // namespace

std::optional<Case> Task::generate_large_within(double effort, Choices& choices,
                                                bool may_be_giant) const {
  try {
    Case drawn = generate_large(choices);
    const bool is_within = drawn.is_giant ? may_be_giant : cost_of(drawn).effort() <= effort;
    return is_within ? std::optional(std::move(drawn)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Generator Task::generator_near(const Case& the_case, bool is_large) const {
  if (!is_large) return std::bind_front(&Task::generate, this);
  // No budget holds this generator, so other answers could ask for any amount of work.
  const double effort = the_case.is_giant ? kEffortOfAGiant : 3 * cost_of(the_case).effort();
  return [this, most = std::max(effort, kEffortOfALargeCase),
          is_giant = the_case.is_giant](Choices& choices) {
    if (std::optional<Case> candidate = generate_large_within(most, choices, is_giant))
      return std::move(*candidate);
    const Recording none;
    RecordedChoices simplest(none);
    return generate_large(simplest);
  };
}

Source Task::source_of(const Case& the_case, bool is_large, Backend& backend) const {
  Source source{.subject = property->subject,
                .generate = generator_near(the_case, is_large),
                .oracle = {property->check, backend},
                .is_large = is_large,
                .has_one_shape = has_one_shape()};
  if (property->explain != nullptr)
    source.explain = [&](Finding& finding) { property->explain(domain, backend, finding); };
  return source;
}

bool Task::has_one_shape() const { return domain.kernel && domain.kernel->has_one_shape(); }

Case Task::generate_large(Choices& choices) const {
  Domain large = domain;
  large.scale = Scale::large;
  return property->generate(choices, large);
}

bool is_selected(const Strings& names, std::string_view name) {
  return names.empty() || std::ranges::find(names, name) != names.end();
}

bool has_hooks_for(const Property& property, const Capabilities& capabilities) {
  const std::vector<std::string_view> hooks = split(property.hooks, " ");
  const auto has_one = [&](std::string_view hook) { return offers_one_of(capabilities, hook); };
  return hooks.empty() ? capabilities.offers_every_step() : std::ranges::all_of(hooks, has_one);
}

DTypeSet parse_dtypes(const Strings& names) {
  DTypeSet dtypes;
  for (const std::string& name : names) dtypes = dtypes | DTypeSet{parse_dtype(name)};
  return names.empty() ? kAllDTypes : dtypes;
}

std::map<std::string, DTypeSet> offered_operators(const Capabilities& capabilities) {
  std::map<std::string, DTypeSet> offered;
  for (const auto* supports : {&capabilities.operators, &capabilities.gradients}) {
    for (const Domain::Entry& entry : Domain::of(*supports, kAllDTypes, false).operators) {
      if (supports == &capabilities.gradients && entry.op->gradient == nullptr) continue;
      DTypeSet& dtypes = offered[std::string(entry.op->name)];
      dtypes = dtypes | entry.dtypes;
    }
  }
  return offered;
}

std::vector<Task> select_tasks(Properties properties, const Capabilities& capabilities,
                               const Selection& selection) {
  std::vector<Task> tasks;
  for (const Property& property : properties) {
    if (is_selected(selection.properties, property.name))
      add_tasks(property, capabilities, selection, tasks);
  }

  if (selection.sizes == CaseSizes::large && !tasks.empty()) {
    std::erase_if(tasks, [](const Task& task) {
      return Ladder(*task.property, task.domain, task.copy).size() == 0;
    });
    if (tasks.empty()) fail("only operators and fused kernels have large cases");
  }

  const std::string limits =
      selection.dtypes == kAllDTypes ? "" : " for " + joined(selection.dtypes.names(), " or ");
  const auto offers = [&](std::span<const OperatorSupport> offered, const std::string& name) {
    return std::ranges::count(Domain::of(offered, selection.dtypes, false).operators,
                              &operator_named(name), &Domain::Entry::op) > 0;
  };
  for (const std::string& name : selection.ops) {
    if (std::ranges::count(tasks, name, &Task::subject) > 0) continue;
    if (!offers(capabilities.operators, name) && !offers(capabilities.gradients, name)) {
      fail("the backend has no {}{}", name, limits);
    }
  }
  for (const std::string& name : selection.properties) {
    const Property& property = property_named(properties, name);
    if (std::ranges::count(tasks, &property, &Task::property) == 0) {
      if (!capabilities.offers_every_step() && !property.hooks.empty() && selection.ops.empty())
        fail("{} has no case for this backend{}; it needs the hooks {}", name, limits,
             property.hooks);
      fail("{} has no case for this backend{}{}", name, limits,
           selection.ops.empty() ? "" : " and these operators");
    }
  }
  if (tasks.empty()) fail("{}", why_no_tasks(properties, capabilities, limits));
  return tasks;
}

Plan::Plan(std::vector<Task> tasks, uint64_t seed, CaseSizes sizes)
    : tasks_(std::move(tasks)), seed_(seed), sweeps_(tasks_.size()) {
  for (const Task& task : tasks_) {
    Ladder ladder(*task.property, task.domain, task.copy);
    const double least = std::max(ladder.least_effort(), 1.0);
    uint64_t small =
        sizes == CaseSizes::large || least > kEffortOfALargeCase
            ? 0
            : std::min(kDefaultCasesInTask, static_cast<uint64_t>(kEffortOfSmallCases / least));
    if (task.property->subject == Subject::calls) {
      small = task.domain.kernel
                  ? std::max<uint64_t>(1, small / kCallsOfAKernelForASequence)
                  : small * task.domain.operators.size() / kOperatorsForASequenceTask;
    }
    const uint64_t large = sizes == CaseSizes::small && small > 0 ? 0 : ladder.size();
    shares_.push_back({std::move(ladder), small, large});
    default_turns_ = std::max(default_turns_, small + large);
  }
}

uint64_t Plan::turns_of(const Share& share) const {
  return share.small == kDefaultCasesInTask ? default_turns_ : share.small + share.large;
}

bool Plan::sits_out(uint64_t index) const {
  return index / tasks_.size() >= turns_of(shares_[index % tasks_.size()]);
}

bool Plan::always_sits_out(uint64_t index) const {
  return task_of(index).has_one_shape() && tasks_.size() > 1 && sits_out(index) &&
         index / tasks_.size() % kDefaultCasesInTask != 0;
}

uint64_t Plan::cases_sat_out() const {
  uint64_t cases = 0;
  for (const Share& share : shares_) cases += default_turns_ - turns_of(share);
  return cases;
}

Plan::Turn Plan::turn_of(uint64_t index) const {
  const auto& [ladder, small, large] = shares_[index % tasks_.size()];
  const uint64_t turn = index / tasks_.size();
  if (large == 0 || small == 0) return {small == 0, turn};
  if (turn >= small + large) {
    const uint64_t round = (turn - small - large) / (kSmallCasesBetweenClimbs + large);
    const uint64_t within = (turn - small - large) % (kSmallCasesBetweenClimbs + large);
    if (within < kSmallCasesBetweenClimbs)
      return {false, small + round * kSmallCasesBetweenClimbs + within};
    return {true, (round + 1) * large + within - kSmallCasesBetweenClimbs};
  }
  // A backend has a hundred operators and few kernels, which meet their tiles early.
  if (!task_of(index).domain.kernel)
    return turn < small ? Turn{false, turn} : Turn{true, turn - small};
  const uint64_t spacing = (small + large) / large;
  if ((turn + 1) % spacing == 0 && turn / spacing < large) return {true, turn / spacing};
  return {false, turn - std::min(large, (turn + 1) / spacing)};
}

std::unique_ptr<Choices> Plan::swept_choices(size_t task, uint64_t turn) const {
  const Edge* edge = sweep_of(task).at(turn);
  return edge == nullptr ? nullptr : choices_at(*edge);
}

std::vector<Case> Plan::calls_before(uint64_t index, const std::string& op) const {
  std::vector<Case> cases;
  while (index-- > 0 && cases.size() < kMostEarlierCases) {
    const Task& task = task_of(index);
    const auto is_of_it = [&](const Domain::Entry& entry) { return entry.op->name == op; };
    const bool may_call_it =
        task.subject == op || (task.property->subject == Subject::calls &&
                               std::ranges::any_of(task.domain.operators, is_of_it));
    if (!may_call_it || task.property->subject == Subject::refusals || is_large(index) ||
        sits_out(index))
      continue;
    Case earlier = generate(index);
    if (subject_of(earlier) == op && !task.domain.backend->why_unsupported(earlier))
      cases.push_back(std::move(earlier));
  }
  std::ranges::reverse(cases);
  return cases;
}

const Sweep& Plan::sweep_of(size_t position) const {
  const Task& task = tasks_[position];
  LazySweep& lazy = sweeps_[position];
  std::call_once(lazy.found, [&] {
    // Each operator's edges are swept in its own tasks.
    if (task.property->subject == Subject::graphs || task.property->subject == Subject::calls)
      return;
    lazy.sweep =
        Sweep([&](Choices& choices) { task.generate(choices); }, seed_of(task), kDefaultCasesInTask,
              task.property->subject == Subject::state ? kProbesOfState : Sweep::kUsualProbes);
  });
  return lazy.sweep;
}

uint64_t Plan::seed_of(const Task& task) const {
  return mix(mix(seed_, stable_hash(task.property->name)), stable_hash(task.subject) + task.copy);
}

Case Plan::generate(uint64_t index, Recording* recording) const {
  const Capabilities& backend = *task_of(index).domain.backend;
  for (uint64_t attempt = 0;; ++attempt) {
    if (recording != nullptr) recording->clear();
    Case the_case = attempt_at(index, attempt, recording);
    if (backend.validates || attempt == (is_large(index) ? kRedrawsOfALargeCase : kRedraws) ||
        !backend.why_unsupported(the_case))
      return the_case;
  }
}

Case Plan::attempt_at(uint64_t index, uint64_t attempt, Recording* recording) const {
  const Task& task = task_of(index);
  const auto [is_large, turn] = turn_of(index);
  const auto generate_from = [&](Choices&& choices) {
    if (recording != nullptr) choices.record_into(*recording);
    return is_large ? task.generate_large(choices) : task.generate(choices);
  };
  const auto varied = [&](uint64_t seed) { return attempt == 0 ? seed : mix(seed, attempt); };
  if (is_large) {
    const Ladder& ladder = shares_[index % tasks_.size()].ladder;
    return generate_from(std::move(*ladder.choices_for(turn, varied(mix(~seed_of(task), turn)))));
  }
  // The edge or the stretch's features may themselves lie outside the backend's domain.
  const bool insists = attempt < kRedrawsOfAnEdge;
  if (const Edge* swept = sweep_of(index % tasks_.size()).at(turn); swept != nullptr && insists) {
    Edge edge = *swept;
    edge.seed = varied(edge.seed);
    return generate_from(std::move(*choices_at(edge)));
  }
  // Swarm testing. Every other stretch keeps the generator's own odds.
  const uint64_t stretch = turn / kStretchLength;
  const uint64_t seed = seed_of(task);
  const uint64_t swarm = stretch % 2 == 1 && insists ? mix(seed + 1, stretch) : 0;
  return generate_from(SeededChoices(varied(mix(seed, turn)), swarm));
}

}  // namespace tensorvet
