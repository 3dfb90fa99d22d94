#include "properties/state/histories.hpp"

#include <map>

#include "case/state_step.hpp"
#include "properties/state/round_trip.hpp"
#include "runner/interpreter.hpp"
#include "state/optimizers/updater.hpp"

namespace tensorvet {
namespace {

std::string text_of_attributes(const Attributes& attributes) {
  return joined(attributes, ",", [](const Attributes::Entry& entry) {
    return entry.first + "=" + to_string(entry.second);
  });
}

// Numbers each value by how it came about, and holds values with one number to the same bits. A
// save, a load, a copy and a move between devices pass the numbers on unchanged, and that is the
// whole property.
class HistoryJudge {
 public:
  explicit HistoryJudge(bool compares_files) : compares_files_(compares_files) {}

  std::optional<Failure> check(const Trace& trace, const Step& step) {
    const std::vector<History> histories = histories_after(step);
    if (histories.size() != step.outputs.size()) {
      fail("{} has {}, not {}", step.op, counted(histories.size(), "output"), step.outputs.size());
    }
    if (auto failure = expect_success(trace, step)) {
      require_valid_arguments(trace, step);
      return failure;
    }
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const std::string& name = step.outputs[i];
      values_[name] = histories.at(i);
      if (!compares_files_ && std::holds_alternative<Bytes>(trace.output(step, i))) continue;
      const std::string& twin = first_with_.try_emplace(histories[i], name).first->second;
      const std::string but = formatted("but {}, after the same history, has", twin);
      if (auto failure = compare_exactly(name, trace.value(twin), trace.output(step, i), but))
        return failure;
    }
    return std::nullopt;
  }

 private:
  using History = size_t;

  // The Scala stream keeps an updater's tensors and loses its counts, so each has its own history.
  struct Lineage {
    History settings;
    History tensors;
    History counts;
    std::shared_ptr<const Optimizer> optimizer;
  };

  using Resident = std::variant<History, Lineage>;

  struct Saved {
    Lineage lineage;
    std::map<int64_t, History> weights;
  };

  template <class... Parts>
  History history(const Parts&... parts) {
    return numbers_.try_emplace((formatted("{}|", parts) + ...), numbers_.size()).first->second;
  }

  History history_of(const std::string& name) {
    const auto [entry, is_input] = values_.try_emplace(name);
    if (is_input) first_with_[entry->second = history("input", name)] = name;
    return entry->second;
  }

  template <class Map>
  static const typename Map::mapped_type& input_in(const Map& map, const Step& step,
                                                   size_t position) {
    const auto found = position < step.inputs.size() ? map.find(step.inputs[position]) : map.end();
    if (found == map.end()) fail("{} lacks the right kind of input {}", step.op, position);
    return found->second;
  }

  static Dims keys_of(const Step& step) {
    return step.attributes.over({{"keys", Dims{}}}).get<Dims>("keys");
  }

  // By trying the step on a new updater.
  void require_valid_arguments(const Trace& trace, const Step& step) const {
    if (step.op == "Sparse") require_valid(trace, step);
    if (step.op != "Update" && step.op != "SetState") return;
    std::vector<Value> inputs = trace.inputs_of(step);
    inputs.front() = handle_of(Updater(*input_in(updaters_, step, 0)->optimizer));
    at_place(step.op, [&] { run_state_step(step, inputs); });
  }

  History history_of_call(const Step& step) {
    History call = history(text_of_attributes(step.attributes.over({{"key", int64_t{0}}})));
    for (size_t i = 1; i < step.inputs.size(); ++i)
      call = history(call, history_of(step.inputs[i]));
    return call;
  }

  std::vector<History> outputs_from(const Step& step, History source) {
    std::vector<History> outputs(step.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = history("output", source, i);
    return outputs;
  }

  History add_updater(const Step& step, std::shared_ptr<Lineage> lineage) {
    updaters_[step.outputs.front()] = std::move(lineage);
    return history("a handle");
  }

  std::vector<History> histories_after(const Step& step) {
    if (step.op == "LoadCheckpoint") return after_load_checkpoint(step);
    if (step.op == "GetState") {
      return outputs_from(step,
                          history(input_in(updaters_, step, 0)->tensors, history_of_call(step)));
    }
    if (step.op != "Update" && step.op != "SetState") return {after_other(step)};
    const std::shared_ptr<Lineage> updater = input_in(updaters_, step, 0);
    const History call = history_of_call(step);
    const History counts = updater->optimizer->needs_counts() ? updater->counts : 0;
    updater->tensors = history(step.op, updater->tensors, counts, call);
    updater->counts = history("count", updater->counts, call);
    if (step.op == "SetState") return {add_updater(step, updater)};
    return outputs_from(step, updater->tensors);
  }

  std::vector<History> after_load_checkpoint(const Step& step) {
    const Saved& saved = input_in(checkpoints_, step, 0);
    std::vector outputs{add_updater(step, std::make_shared<Lineage>(saved.lineage))};
    for (const int64_t key : keys_of(step)) {
      if (!saved.weights.contains(key))
        fail("'{}' has no weight of key {}", step.inputs.front(), key);
      outputs.push_back(saved.weights.at(key));
    }
    return outputs;
  }

  History after_move(const Step& step) {
    if (step.inputs.size() != 1) fail("{} takes one input", step.op);
    const std::string& source = step.inputs.front();
    if (step.op == "ToDevice") {
      const auto updater = updaters_.find(source);
      residents_[step.outputs.front()] =
          updater == updaters_.end() ? Resident(history_of(source)) : Resident(*updater->second);
      return history("a handle");
    }
    const Resident& resident = input_in(residents_, step, 0);
    const auto* lineage = std::get_if<Lineage>(&resident);
    return lineage == nullptr ? std::get<History>(resident)
                              : add_updater(step, std::make_shared<Lineage>(*lineage));
  }

  History after_other(const Step& step) {
    const std::string& output = step.outputs.front();
    if (step.op == "Sparse") return history("input", output);
    if (step.op == "ToDevice" || step.op == "ToHost") return after_move(step);
    if (step.op == "CreateUpdater") {
      const Optimizer optimizer(step.attributes);
      const History fresh = history(text_of_attributes(optimizer.settings));
      return add_updater(step, std::make_shared<Lineage>(Lineage{
                                   fresh, fresh, fresh, std::make_shared<Optimizer>(optimizer)}));
    }
    const std::shared_ptr<Lineage> updater = input_in(updaters_, step, 0);
    if (step.op == "CopyUpdater") return add_updater(step, std::make_shared<Lineage>(*updater));
    if (step.op == "SaveStates") {
      streams_[output] = *updater;
      return history("stream", updater->tensors);
    }
    if (step.op == "LoadStates") {
      const Lineage& saved = input_in(streams_, step, 1);
      if (saved.optimizer->slots != updater->optimizer->slots) {
        fail("'{}' holds the states of another kind of optimizer", step.inputs[1]);
      }
      const bool is_fresh_twin = updater->tensors == saved.settings;
      updater->tensors =
          is_fresh_twin ? saved.tensors : history("merged", updater->tensors, saved.tensors);
      updater->counts = history("without counts", updater->counts, saved.tensors);
      return add_updater(step, updater);
    }
    if (step.op != "SaveCheckpoint") fail("this property has no {} step", step.op);
    const Dims keys = keys_of(step);
    if (step.inputs.size() != 1 + keys.size()) fail("SaveCheckpoint takes one weight for each key");
    Saved& saved = checkpoints_[output] = {*updater};
    History bytes = history("checkpoint", updater->tensors, updater->counts);
    for (size_t i = 0; i < keys.size(); ++i) {
      saved.weights[keys[i]] = history_of(step.inputs[1 + i]);
      bytes = history(bytes, keys[i], saved.weights[keys[i]], "weight");
    }
    return bytes;
  }

  bool compares_files_;
  std::map<std::string, History> numbers_;
  std::map<std::string, History> values_;
  std::map<History, std::string> first_with_;
  std::map<std::string, std::shared_ptr<Lineage>> updaters_;
  std::map<std::string, Lineage> streams_;
  std::map<std::string, Saved> checkpoints_;
  std::map<std::string, Resident> residents_;
};

}  // namespace

Verdict check_histories(const Case& the_case, Backend& backend) {
  // A pickle, say, need not be the same for the same state.
  HistoryJudge judge(backend.capabilities().offers_every_step());
  return check_each_step(the_case, backend, [&](const Trace& trace, const Step& step) {
    return judge.check(trace, step);
  });
}

}  // namespace tensorvet
