#include "properties/state/objects/interruptions.hpp"

#include <algorithm>

#include "judge/evidence.hpp"
#include "properties/state/round_trip.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMostNamedLosses = 2;
constexpr size_t kShownReasonBytes = 120;
constexpr const char* kMissing = "missing";
constexpr int kRunsWorthOfNewProcesses = 30;

// The values, unless the verdict says why there are none.
std::pair<Observations, Verdict> observe(const Case& the_case, Backend& backend) {
  Observations seen;
  Verdict verdict = run_and_judge(backend, the_case, [&](const std::vector<Value>& values) {
    for (size_t i = 0; i < values.size(); ++i) seen[the_case.observe[i]] = values[i];
    for (const Step& step : the_case.steps) {
      const auto* refusal = std::get_if<Refusal>(&seen.at(step.outputs.front()));
      if (refusal != nullptr) {
        return Verdict{Failure{Kind::error, formatted("{} raises {}", step.op, refusal->message),
                               signature_of(refusal->message), refusal->traceback}};
      }
    }
    return Verdict{};
  });
  return {std::move(seen), std::move(verdict)};
}

bool are_the_same(const Observations& a, const Observations& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    // A state_dict may hold the time of day.
    return x.first == kFinalState || !compare_exactly(x.first, x.second, y.second);
  });
}

// For each name whose value differs, those of the uninterrupted run and of the other.
using Differences = std::map<std::string, std::pair<std::string, std::string>>;

Differences differences_of(const StateLines& straight, const StateLines& other) {
  Differences all;
  for (const auto& [name, value] : straight) all[name] = {value, kMissing};
  for (const auto& [name, value] : other)
    all.try_emplace(name, kMissing, "").first->second.second = value;
  std::erase_if(all, [](const auto& it) { return it.second.first == it.second.second; });
  return all;
}

// After each step.
std::vector<Differences> differences_along(const Case& interrupted, Backend& backend) {
  std::vector<Step> steps;
  for (size_t i = 0; i < interrupted.steps.size(); ++i)
    steps.insert(steps.end(),
                 {interrupted.steps[i], describing("attributes", formatted("after step {}", i))});
  const Case described = with_steps(interrupted, steps);
  Observations straight = observe(uninterrupted(described), backend).first;
  Observations other = observe(described, backend).first;
  std::vector<Differences> all;
  for (size_t i = 1; i < steps.size(); i += 2) {
    const std::string& name = steps[i].outputs.back();
    all.push_back(differences_of(state_lines(straight[name]), state_lines(other[name])));
  }
  return all;
}

struct Loss {
  std::string name;
  std::string was;
  std::string is;
  bool shows_at_once;
  const Step* culprit;

  // The least is the likeliest cause. An object may put off loading until it is used, and loading
  // often adds flags of its own.
  auto remoteness() const {
    const bool is_private = name.find("._") != std::string::npos;
    return std::tuple(is_private && is == kMissing, !shows_at_once, was == kMissing, is_private);
  }
};

// What comes to differ at an interruption, and still does a step later.
std::vector<Loss> losses_in(const Case& interrupted, Backend& backend) {
  const std::vector<Differences> along = differences_along(interrupted, backend);
  std::vector<Loss> losses;
  for (size_t i = 1; i < along.size(); ++i) {
    if (!is_an_interruption(interrupted.steps[i])) continue;
    size_t next = i;
    while (next + 1 < along.size() && is_an_interruption(interrupted.steps[next])) ++next;
    for (const auto& [name, later] : along[next]) {
      const bool shows_at_once = along[i].contains(name);
      const auto& [was, is] = shows_at_once ? along[i].at(name) : later;
      const bool is_a_default = was == kMissing && (is == "False" || is == "None");
      const bool is_a_result = name.find('.') == std::string::npos && !shows_at_once;
      if (is_a_default || is_a_result || along[i - 1].contains(name) ||
          (!shows_at_once && next > i + 1))
        continue;
      losses.push_back({name, was, is, shows_at_once, &interrupted.steps[i]});
    }
  }
  return losses;
}

void name_what_is_lost(const Case& interrupted, Backend& backend, Failure& failure) {
  const std::vector<Loss> losses = losses_in(interrupted, backend);
  if (losses.empty()) {
    failure.summary += "; no attribute of the object shows why, so the state may be global";
    return;
  }
  const Loss& nearest = *std::ranges::min_element(losses, {}, &Loss::remoteness);
  Strings named;
  for (const Loss& it : losses) {
    if (it.remoteness() == nearest.remoteness() && it.culprit == nearest.culprit &&
        named.size() < kMostNamedLosses)
      named.push_back(formatted("{}, which was {} and is {}", it.name, shown_value(it.was),
                                shown_value(it.is)));
  }
  failure.signature.insert(0, signature_of(nearest.name));
  failure.summary += formatted("; the {} {}",
                               nearest.culprit->op != "Resume" ? "checkpoint changes"
                               : nearest.was == kMissing       ? "resume adds"
                                                               : "resume loses",
                               joined(named, "; and "));
}

}  // namespace

Step draw_creation(Choices& choices, const Domain& domain, Step creation) {
  if (!domain.binding.empty()) creation.attributes.set(kBindingAttribute, domain.binding);
  if (choices.chance("new processes", 4)) creation.attributes.set("new_processes", 1);
  creation.outputs = {kObject};
  return creation;
}

void draw_interruption(Choices& choices, Case& the_case) {
  for (size_t left = 1 + choices.weighted("in a row", {6, 1}); left > 0; --left) {
    const bool goes_on = choices.chance("it goes on", 20);
    add_observed_step(the_case,
                      {goes_on ? "TakeCheckpoint" : "Resume",
                       {},
                       {kObject},
                       {formatted("{}{}", goes_on ? "saved" : "resumed", the_case.steps.size())}});
  }
}

bool is_an_interruption(const Step& step) {
  return step.op == "Resume" || step.op == "TakeCheckpoint";
}

void require_a_history(const Case& the_case, std::string_view creation, std::string_view progress) {
  const std::vector<Step>& steps = the_case.steps;
  const auto fits = [&](const Step& step) {
    if (step.outputs.empty()) return false;
    if (&step == &steps.front()) return step.op == creation && step.outputs == Strings{kObject};
    return (step.op == progress || is_an_interruption(step)) && !step.inputs.empty() &&
           step.inputs.front() == kObject;
  };
  if (steps.empty() || !std::ranges::all_of(steps, fits)) {
    fail("{} needs {} = {}(...), and then only {}, TakeCheckpoint and Resume of that",
         the_case.property, kObject, creation, progress);
  }
}

Case with_steps(Case the_case, std::vector<Step> steps) {
  the_case.steps.clear();
  the_case.observe.clear();
  for (Step& step : steps) add_observed_step(the_case, std::move(step));
  return the_case;
}

Case uninterrupted(const Case& the_case) {
  std::vector<Step> steps = the_case.steps;
  std::erase_if(steps, is_an_interruption);
  return with_steps(the_case, std::move(steps));
}

Step describing(const char* what, std::string name) {
  return {"DescribeState", {{"of", what}}, {kObject}, {std::move(name)}};
}

Strings lines_of(const Value& text) {
  const auto* bytes = std::get_if<Bytes>(&text);
  Strings lines;
  for (const std::string_view line : split(bytes == nullptr ? "" : text_of(*bytes), "\n")) {
    if (!line.empty()) lines.emplace_back(line);
  }
  return lines;
}

StateLines state_lines(const Value& described) {
  StateLines lines;
  for (const std::string& line : lines_of(described)) {
    const size_t tab = line.find('\t');
    lines[line.substr(0, tab)] = line.substr(tab + 1);
  }
  return lines;
}

std::string_view shown_value(const std::string& value) {
  return std::string_view(value).substr(0, value.find('\t'));
}

Verdict judge_interruptions(const ObjectOracle& oracle, Backend& backend) {
  auto [straight, first] = observe(oracle.straight, backend);
  if (first.failure && first.failure->kind == Kind::error && !first.failure->cost_a_worker)
    return {.unsupported = "even with no interruption, " +
                           first.failure->summary.substr(
                               0, std::min(first.failure->summary.find(". "), kShownReasonBytes))};
  if (first.failure || first.unsupported) return first;
  const Case interrupted = oracle.interrupted(straight);
  auto [given, verdict] = observe(interrupted, backend);
  if (verdict.unsupported || (verdict.failure && verdict.failure->kind != Kind::error))
    return verdict;
  if (!verdict.failure) verdict = oracle.compare(interrupted, straight, given);
  if (verdict.failure && verdict.failure->kind != Kind::convention) {
    if (!are_the_same(straight, observe(oracle.straight, backend).first))
      return {.unsupported = kUnrepeatable};
    if (verdict.failure->kind == Kind::state)
      name_what_is_lost(interrupted, backend, *verdict.failure);
  }
  if (interrupted.steps.front().attributes.has("new_processes"))
    verdict.runs_worth = kRunsWorthOfNewProcesses;
  return verdict;
}

}  // namespace tensorvet
