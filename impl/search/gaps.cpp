#include "search/gaps.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/spelling.hpp"
#include "case/state_step.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

// In a short run, a few cases with no evidence may be bad luck. These many are not.
constexpr uint64_t kEnoughCases = 30;
constexpr uint64_t kEnoughLostCases = 10;
constexpr double kEnoughExpectedPasses = 7;  // None then come in one run of a thousand.

// A stretch of the search switches the same options off, so its cases are not independent.
constexpr uint64_t kCasesAlike = 8;

// A fuzzer makes many cases that are nearly one.
constexpr uint64_t kFuzzedCasesForOne = 20;

Gap gap_in(const Topic& topic, std::string reason, std::string remedy) {
  Strings qualifiers{topic.part, topic.dtype};
  std::erase(qualifiers, "");
  return {formatted("{}-gap-{}", id_word(topic.subject),
                    qualifiers.empty() ? "all" : id_word(joined(qualifiers, "_"))),
          topic.text(), std::move(reason), std::move(remedy)};
}

std::string share_text(uint64_t some, uint64_t all) {
  return some == all ? formatted("all of its {}", counted(all, "case"))
                     : formatted("{} of its {}", with_commas(some), counted(all, "case"));
}

constexpr std::string_view kTighterBound =
    "Check it in a wider dtype, at smaller extents or with fewer declarations, where the bound is "
    "tighter, or on inputs that keep its steps finite.";

// By what became of most of its cases. Empty tensors pass whatever the code, and so come last.
Gap lack_of_evidence(const Topic& topic, const Evidence& it) {
  const auto share = [&](uint64_t some) { return share_text(some, it.tried); };
  const uint64_t most = std::max({it.declined, it.failed + it.skipped, it.unjudged, it.coarse});
  if (it.tried == 0) {
    return gap_in(topic, "no case of it ran to its end",
                  "Give a longer --time, or a higher --case-timeout or --memory-limit.");
  }
  if (most == 0) {
    return gap_in(topic, formatted("outputs of zeros would have passed {} too", share(it.tried)),
                  "Let it take inputs for which the result is not empty, zero or undetermined.");
  }
  if (most == it.declined) {
    const auto commonest =
        std::ranges::max_element(it.reasons, {}, [](const auto& each) { return each.second; });
    return gap_in(topic,
                  formatted("{} were declined{}", share(most),
                            commonest == it.reasons.end() ? "" : ": " + commonest->first),
                  "Make it take those cases, or stop declaring it.");
  }
  if (most == it.coarse) {
    return gap_in(topic,
                  formatted("results that are {}% too large would have passed {} too",
                            100 * kTellingError, share(most)),
                  std::string(kTighterBound));
  }
  if (most == it.unjudged)
    return gap_in(topic, formatted("{} had no bound that tells right from wrong", share(most)),
                  std::string(kTighterBound));
  return gap_in(
      topic,
      formatted("{} failed or were skipped, and none passed that could have failed", share(most)),
      "Fix its known findings, which hide whatever else is wrong with it.");
}

class GapFinder {
 public:
  GapFinder(const Results& results, bool has_new_findings)
      : results_(results), has_new_findings_(has_new_findings) {}

  std::vector<Gap> of_topics() const {
    std::vector<Gap> gaps;
    std::set<std::string> wholly_missing;
    // The results first, then the gradient, and only then what lies within them.
    for (const bool is_whole : {true, false}) {
      for (const auto& [topic, evidence] : results_.evidence) {
        if (is_whole != (topic.dtype.empty() && !topic.is_a_facet())) continue;
        if (!is_whole && evidence.left_off == 0 &&
            wholly_missing.contains(topic.subject + "/" + (topic.is_a_facet() ? "*" : topic.part)))
          continue;
        std::optional<Gap> gap = gap_of(topic, evidence);
        if (!gap) continue;
        if (is_whole && evidence.telling == 0)
          wholly_missing.insert({topic.subject + "/" + topic.part, topic.subject + "/*"});
        gaps.push_back(std::move(*gap));
      }
    }
    return gaps;
  }

 private:
  bool is_of_a_task(const Topic& topic, std::string_view kernel) const {
    return topic.subject == kernel && results_.backend.settings.contains(kAgainstSetting);
  }

  // A solution declares nothing, and its task has one dtype.
  Gap unjudged_task(const Topic& topic, const Evidence& it) const {
    Gap gap = lack_of_evidence(topic, it);
    const SubjectTally& tally = results_.by_subject.at(topic.subject);
    if (!tally.strength.too_slow.empty()) {
      gap.reason = "it takes more time or memory than a case may";
      gap.remedy = "Give a higher --memory-limit or --case-timeout.";
    } else if (it.declined == it.tried && it.reasons.size() == 1) {
      gap.reason = "it was declined: " + it.reasons.begin()->first;
      gap.remedy = "Mend that, or check it on a GPU with --set device=cuda.";
    } else if (it.tried > 0) {
      if (it.coarse == 0 && tally.strength.undetermined.size() == 1)
        gap.reason = "it was left undetermined by " + tally.strength.undetermined.begin()->first;
      gap.remedy =
          it.coarse > 0
              ? "Check it with a wider dtype or fewer layers in the task."
              : "Check it with smaller numbers in the task, or on a GPU with --set device=cuda.";
    }
    return gap;
  }

  bool is_by_design(const Topic& topic) const {
    return results_.declines_by_design &&
           std::ranges::count(results_.asked_ops, topic.subject) == 0;
  }

  std::optional<Gap> gap_of(const Topic& topic, const Evidence& it) const {
    if (it.unanswered > 0)
      return gap_in(topic, "a case had given no answer when the time ran out",
                    "Give a longer --time, so that a hang can be confirmed.");
    if (it.stalled > kToleratedStalls) {
      return gap_in(
          topic,
          formatted("{} gave no answer in time, and then did in a new worker",
                    counted(it.stalled, "case")),
          "Give a longer --case-timeout if it compiles. Otherwise it hangs now and then.");
    }
    if (it.left_off > 0 && !results_.declines_by_design) {
      return gap_in(topic, formatted("it was None in {}", share_text(it.left_off, it.tried)),
                    "Return it, or name its input in no_gradient=.");
    }
    // A new finding says more than its gap would.
    if (has_new_findings_ && it.failed + it.skipped > 0) return std::nullopt;
    if (it.unrepeatable > 0) {
      return gap_in(topic,
                    formatted("in {}, {}", share_text(it.unrepeatable, it.tried), kUnrepeatable),
                    "Give it a fixed seed, and keep no state outside the object.");
    }
    // A solution may be written for one shape, and no pass is worth anything without that one.
    if (is_of_a_task(topic, kOtherShapes)) return std::nullopt;
    if (is_of_a_task(topic, kTaskShape))
      return it.telling == 0 ? std::optional(unjudged_task(topic, it)) : std::nullopt;
    if (it.telling == 0)
      return is_no_accident(topic, it) ? std::optional(lack_of_evidence(topic, it)) : std::nullopt;
    const uint64_t run = it.tried - it.declined - it.skipped - it.failed;
    // Two standard deviations above a half.
    const double most =
        static_cast<double>(run) / 2 + std::sqrt(static_cast<double>(run * kCasesAlike));
    if (topic.dtype.empty() || static_cast<double>(it.unjudged) <= most) return std::nullopt;
    return gap_in(topic,
                  formatted("{} were mostly undetermined, or would have passed as zeros",
                            share_text(it.unjudged, run)),
                  std::string(kTighterBound));
  }

  bool is_no_accident(const Topic& topic, const Evidence& it) const {
    const uint64_t excused = is_by_design(topic) ? it.declined + it.left_off : 0;
    const uint64_t scale = results_.fuzzing ? kFuzzedCasesForOne : 1;
    const uint64_t tried = (it.tried - excused) / scale;
    const uint64_t lost = (it.failed + it.skipped + (excused > 0 ? 0 : it.declined)) / scale;
    if (tried == 0) return false;
    if (topic.is_a_facet()) return tried >= kEnoughCases;
    if (results_.is_thorough() && it.is_declared && excused == 0) return true;
    if (topic.dtype.empty()) {
      const bool is_asked_for =
          std::ranges::count(results_.asked_ops, topic.subject) > 0 && topic.part.empty();
      return it.declined == it.tried || is_asked_for || tried >= kEnoughCases ||
             lost >= kEnoughLostCases;
    }
    const Evidence& whole = results_.evidence.at({topic.subject, topic.part});
    const double rate = static_cast<double>(whole.telling) /
                        static_cast<double>(std::max<uint64_t>(whole.tried - it.tried, 1));
    return (tried >= kEnoughCases || lost >= kEnoughLostCases) &&
           rate * static_cast<double>(tried) >= kEnoughExpectedPasses;
  }

  const Results& results_;
  bool has_new_findings_;
};

std::optional<Gap> gap_of_file(const Results& results, const ReplayedCase& replayed) {
  const Evidence& it = replayed.evidence;
  const bool is_declined = it.declined > 0 && !results.declines_by_design;
  if (!is_declined && !replayed.proves_nothing) return std::nullopt;
  Gap gap =
      gap_in({replayed.name()},
             is_declined ? "it was declined: " + replayed.summary
                         : "no element of it has a bound that tells right from wrong",
             is_declined ? "Replay it on a backend that takes it, or take it out of the folder."
                         : std::string(kTighterBound));
  gap.topic = replayed.path;
  return gap;
}

void add_model_gaps(const ModelCoverage& model, bool has_new_findings, std::vector<Gap>& gaps) {
  const auto add = [&](const char* part, std::string reason, std::string remedy) {
    gaps.push_back(gap_in({"model", part}, std::move(reason), std::move(remedy)));
    gaps.back().topic = model.file;
  };
  const double share = model.judged_share - (has_new_findings ? 0 : model.failed_share);
  if (!model.is_finished) {
    add("unfinished", "the run ended before one whole set of inputs was checked",
        "Give a longer --time, or none.");
  } else if (share < 0.5) {
    add("unjudged",
        formatted("only {}% of its arithmetic was judged{}", static_cast<int>(100 * share),
                  has_new_findings ? "" : " and found right"),
        "The report's unjudged_reasons say why. Check those nodes in another way, or export the "
        "model without them.");
  }
  for (const std::string& difference : model.open_differences)
    add("one_program", difference, "Compare those nodes by hand, alone and together.");
}

std::optional<Gap> unchecked_operator(const OperatorSupport& support, bool is_gradient) {
  if (support.is_a_pattern() || !support.spec.empty()) return std::nullopt;
  const Topic topic{support.op, is_gradient ? Topic::kGradient : ""};
  const Operator* op = find_operator(support.op);
  if (op == nullptr) {
    return gap_in(topic,
                  formatted("the reference has no such operator{}",
                            did_you_mean(support.op, all_operators(), &Operator::name)),
                  "Use a name from `tensorvet list ops`, or bind it as a fused kernel.");
  }
  if (op->draw == nullptr)
    return gap_in(topic, "only a spec can use it", "Bind it as a fused kernel.");
  if (is_gradient && op->gradient == nullptr)
    return gap_in(topic, "the reference has no gradient of it",
                  "Bind it as a fused kernel with a backward pass, or not at all.");
  if ((op->dtypes & support.dtypes & (is_gradient ? kFloats : kAllDTypes)).empty()) {
    return gap_in({topic.subject, topic.part, joined(support.dtypes.names())},
                  "ONNX has no such dtype for it", "Bind it as a fused kernel that casts first.");
  }
  return std::nullopt;
}

std::optional<Gap> unchecked_hook(Properties properties, const Capabilities& capabilities,
                                  const std::string& hook) {
  if (hook == StepSupport::kEveryStep) return std::nullopt;
  if (!is_state_step(hook))
    return gap_in({hook}, "there is no such step", "Use a name from docs/formats.md.");
  const Property* incomplete = nullptr;
  for (const Property& property : properties) {
    const auto needs_it = [&](std::string_view alternatives) {
      return std::ranges::count(split(alternatives, "|"), hook) > 0;
    };
    if (std::ranges::none_of(split(property.hooks, " "), needs_it)) continue;
    if (has_hooks_for(property, capabilities)) return std::nullopt;
    if (incomplete == nullptr) incomplete = &property;
  }
  if (incomplete == nullptr) return std::nullopt;
  return gap_in({hook},
                formatted("no property that needs it has all of its hooks; {} needs {}",
                          incomplete->name, incomplete->hooks),
                "Bind the others too.");
}

}  // namespace

std::vector<Gap> gaps_of(const Results& results, const std::vector<Finding>& findings) {
  if (!results.has_ended) return {};
  const bool has_new_findings =
      std::ranges::any_of(findings, [&](const Finding& it) { return results.fails(it); });
  std::vector<Gap> gaps = results.unchecked;
  std::ranges::move(GapFinder(results, has_new_findings).of_topics(), std::back_inserter(gaps));
  for (const ReplayedCase& replayed : results.replayed) {
    if (std::optional<Gap> gap = gap_of_file(results, replayed)) gaps.push_back(std::move(*gap));
  }
  if (results.model) add_model_gaps(*results.model, has_new_findings, gaps);
  if (results.model && !results.declines_by_design) {
    for (const auto& [op, evidence] : results.model->bound_operators) {
      if (evidence.declined == evidence.tried) gaps.push_back(lack_of_evidence({op}, evidence));
    }
  }
  for (Gap& gap : gaps) {
    for (const auto& [pattern, reason] : results.accepted_gaps) {
      if (fnmatch(pattern.c_str(), gap.id.c_str(), 0) == 0) gap.accepted = reason;
    }
  }
  return gaps;
}

Strings not_reached(const Results& results, const std::vector<Gap>& gaps) {
  Strings topics;
  for (const auto& [topic, evidence] : results.evidence) {
    const Topic whole{topic.subject, topic.is_a_facet() ? "" : topic.part};
    if (!evidence.is_declared || evidence.telling + evidence.failed > 0 ||
        (results.declines_by_design && evidence.declined > 0) ||
        std::ranges::count(gaps, topic.text(), &Gap::topic) > 0)
      continue;
    // Its subject stands for it.
    if (const Evidence& all = results.evidence.at(whole);
        topic != whole && all.telling + all.failed == 0)
      continue;
    topics.push_back(topic.text());
  }
  return topics;
}

std::vector<Gap> unchecked_bindings(Properties properties, const Capabilities& capabilities) {
  std::vector<Gap> gaps;
  const auto add = [&](std::optional<Gap> gap) {
    if (gap) gaps.push_back(std::move(*gap));
  };
  for (const OperatorSupport& support : capabilities.operators)
    add(unchecked_operator(support, false));
  for (const OperatorSupport& support : capabilities.gradients)
    add(unchecked_operator(support, true));
  for (const StepSupport& step : capabilities.steps)
    add(unchecked_hook(properties, capabilities, step.name));
  return gaps;
}

}  // namespace tensorvet
