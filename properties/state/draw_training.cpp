#include "properties/state/draw_training.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "ops/draw/draw.hpp"
#include "ops/draw/values.hpp"
#include "properties/state/draw_optimizer.hpp"
#include "properties/state/round_trip.hpp"

namespace tensorvet {
namespace {

// Enough for a state to span several blocks of a Java stream.
constexpr int64_t kMaxParameterElements = 700;
constexpr int64_t kMaxTrainingEvents = 10;
constexpr size_t kMaxRunsAtOnce = 3;

enum class TrainingEvent : uint8_t { update, checkpoint, scala_stream, copy };

class TrainingDrawer {
 public:
  TrainingDrawer(Choices& choices, const Domain& domain, bool across_devices)
      : choices_(choices),
        domain_(domain),
        across_devices_(across_devices),
        keys_(draw_keys(choices, 1 + choices.weighted("parameters", {4, 3, 2}))),
        settings_(draw_settings(choices, keys_, domain)),
        optimizer_(settings_) {
    Strings weights;
    for (size_t i = 0; i < keys_.size(); ++i) {
      const Choices::Scope scope(choices, i);
      const DType dtype = draw_dtype(choices, kDTypeQuestion, domain.dtypes & kFloats);
      Dims dims = Draw(choices, dtype).shape(0, 3);
      while (element_count(dims) > kMaxParameterElements) *std::ranges::max_element(dims) /= 2;
      weights.push_back(add_drawn_input(choices, case_, formatted("w{}", i), dtype, dims));
    }

    if (choices.chance("uninterrupted run", 80)) runs_.push_back({create_updater(), weights});
    runs_.push_back({create_updater(), weights});
    if (domain.offers("SetState") && choices.chance("long trained", 15)) start_late();
  }

  Case draw() {
    bool interrupted = false;
    const int64_t events = choices_.between("events", 0, kMaxTrainingEvents);
    for (int64_t i = 0; i < events; ++i) {
      const auto event = static_cast<TrainingEvent>(choices_.weighted("event", {14, 3, 2, 1}));
      const size_t parameter = choices_.upto("parameter", keys_.size() - 1);
      const bool source_stops = choices_.chance("source stops", 40);
      if (event == TrainingEvent::update) {
        update(parameter);
      } else {
        interrupt(event, source_stops);
        interrupted = true;
      }
    }
    if (!interrupted) {
      interrupt(static_cast<TrainingEvent>(1 + choices_.weighted("last event", {3, 3, 1})), false);
    }
    // What an interruption loses may show only in the next updates, as a count does.
    const size_t last = trained_.empty() ? 0 : *trained_.begin();
    for (size_t left = choices_.weighted("last updates", {1, 3, 3}); left > 0; --left) update(last);
    const size_t ending = choices_.weighted("ending", {1, 6, 3});
    for (const Run& run : runs_) {
      if (ending == 0) continue;
      // Only the project's own files are the same for the same state.
      if (!domain_.backend->offers_every_step()) {
        observe_state(run);
      } else {
        save(run, ending == 2 && !optimizer_.master_weights);
      }
    }
    case_.variant = choices_.upto("variant", 255);
    return std::move(case_);
  }

 private:
  struct Run {
    std::string updater;
    Strings weights;
  };

  std::string fresh_name(std::string_view stem) {
    return formatted("{}_{}", stem, case_.steps.size());
  }

  std::string add_step(std::string op, Attributes attributes, Strings inputs,
                       std::string_view stem) {
    std::string output = fresh_name(stem);
    add_observed_step(case_, {std::move(op), std::move(attributes), std::move(inputs), {output}});
    return output;
  }

  std::string create_updater() { return add_step("CreateUpdater", settings_, {}, "updater"); }

  Attributes keys_attribute() const { return {{"keys", Dims(keys_.begin(), keys_.end())}}; }

  Attributes key_attribute(size_t parameter) const { return {{"key", int64_t{keys_[parameter]}}}; }

  Strings state_names(size_t parameter) const {
    return state_names_of(optimizer_, case_.inputs[parameter].tensor.dtype());
  }

  // With a count of steps that a narrower type than int64 would not keep.
  void start_late() {
    constexpr std::array<int64_t, 4> kCounts{300, 70'001, (1 << 24) + 1, (int64_t{1} << 32) + 1};
    const Attributes attributes =
        key_attribute(0).over({{"steps", choices_.pick("steps so far", kCounts)}});
    const Tensor weight = case_.inputs.front().tensor;
    const Strings slots = state_names(0);
    const DType dtype = slots.size() > optimizer_.slots.size() ? DType::float32 : weight.dtype();
    Strings inputs{""};
    for (const std::string& slot : slots) {
      const std::vector<double> values(weight.size(),
                                       static_cast<double>(slots.size() + 1 - inputs.size()));
      case_.inputs.push_back({slot, Tensor::from_reals(dtype, weight.dims(), values)});
      inputs.push_back(slot);
    }
    for (Run& run : runs_) {
      inputs.front() = run.updater;
      run.updater = add_step("SetState", attributes, inputs, "updater");
    }
    trained_.insert(0);
  }

  void observe_state(const Run& run) {
    for (const size_t parameter : trained_) {
      Strings outputs = state_names(parameter);
      for (std::string& name : outputs) name = fresh_name(name);
      if (!outputs.empty() && domain_.offers("GetState"))
        add_observed_step(case_, {"GetState", key_attribute(parameter), {run.updater}, outputs});
    }
  }

  void update(size_t parameter) {
    trained_.insert(parameter);
    const Choices::Scope scope(choices_, keys_.size() + gradients_);
    const std::string gradient = formatted("g{}", gradients_++);
    const Tensor initial = case_.inputs[parameter].tensor;
    draw_gradient(choices_, case_, gradient, optimizer_, initial.dtype(), initial.dims(), domain_);
    Attributes attributes = key_attribute(parameter);
    if (across_devices_ && domain_.allows("Update", "on_host", 1) &&
        choices_.chance("on the host", 50))
      attributes.set("on_host", 1);
    for (Run& run : runs_) {
      run.weights[parameter] =
          add_step("Update", attributes, {run.updater, run.weights[parameter], gradient},
                   formatted("w{}", parameter));
    }
  }

  std::string save(const Run& run, bool as_scala_stream) {
    if (as_scala_stream) return add_step("SaveStates", {}, {run.updater}, "stream");
    Strings inputs{run.updater};
    inputs.insert(inputs.end(), run.weights.begin(), run.weights.end());
    return add_step("SaveCheckpoint", keys_attribute(), inputs, "checkpoint");
  }

  std::string there_and_back(const std::string& name, std::string_view stem) {
    return add_step("ToHost", {}, {add_step("ToDevice", {}, {name}, "on_device")}, stem);
  }

  // That interruption, or the next one that the backend has.
  TrainingEvent offered(TrainingEvent event) const {
    constexpr std::array kSteps{"SaveCheckpoint", "SaveStates", "CopyUpdater"};
    for (size_t i = 0; i < kSteps.size(); ++i) {
      const size_t next = (static_cast<size_t>(event) - 1 + i) % kSteps.size();
      if (domain_.offers(kSteps[next])) return static_cast<TrainingEvent>(next + 1);
    }
    return event;
  }

  void interrupt(TrainingEvent event, bool source_stops) {
    if (!across_devices_) event = offered(event);
    Run run = runs_.back();
    if (across_devices_ && event != TrainingEvent::checkpoint) {
      run.updater = there_and_back(run.updater, "updater");
      for (size_t i = 0; i < keys_.size(); ++i)
        run.weights[i] = there_and_back(run.weights[i], formatted("w{}", i));
    } else if (event == TrainingEvent::copy) {
      run.updater = add_step("CopyUpdater", {}, {run.updater}, "updater");
    } else if (event == TrainingEvent::scala_stream && !optimizer_.master_weights) {
      const std::string stream = save(run, true);
      run.updater = add_step("LoadStates", {}, {create_updater(), stream}, "updater");
      // Without its counts this run goes its own way, so compare the states at once.
      if (optimizer_.needs_counts()) {
        observe_state(runs_.back());
        observe_state(run);
      }
    } else {
      Step load{"LoadCheckpoint", keys_attribute(), {save(run, false)}, {fresh_name("updater")}};
      for (size_t i = 0; i < keys_.size(); ++i)
        load.outputs.push_back(fresh_name(formatted("w{}", i)));
      run = {load.outputs.front(), {load.outputs.begin() + 1, load.outputs.end()}};
      add_observed_step(case_, std::move(load));
    }
    // The first run always goes on, so that the others have one to agree with.
    if (runs_.size() == kMaxRunsAtOnce || (source_stops && runs_.size() > 1)) runs_.pop_back();
    runs_.push_back(std::move(run));
  }

  Choices& choices_;
  const Domain& domain_;
  bool across_devices_;
  std::vector<Key> keys_;
  Attributes settings_;
  Optimizer optimizer_;
  Case case_;
  std::vector<Run> runs_;
  std::set<size_t> trained_;  // The parameters that have a state.
  size_t gradients_ = 0;
};

}  // namespace

Case draw_training(Choices& choices, const Domain& domain) {
  return TrainingDrawer(choices, domain, false).draw();
}

Case draw_training_across_devices(Choices& choices, const Domain& domain) {
  return TrainingDrawer(choices, domain, true).draw();
}

}  // namespace tensorvet
