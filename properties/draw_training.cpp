#include "properties/draw_training.hpp"

#include <algorithm>

#include "ops/draw.hpp"
#include "ops/draw_values.hpp"
#include "properties/draw_optimizer.hpp"
#include "properties/round_trip.hpp"

namespace tensorvet {
namespace {

// Enough for a state to span several blocks of a Java stream.
constexpr int64_t kMaxParameterElements = 700;
constexpr int64_t kMaxTrainingEvents = 10;
constexpr size_t kMaxRunsAtOnce = 3;

enum class TrainingEvent : uint8_t { update, checkpoint, scala_stream, copy };

class TrainingDrawer {
 public:
  TrainingDrawer(Choices& choices, const Domain& domain)
      : choices_(choices),
        keys_(draw_keys(choices, 1 + choices.weighted("parameters", {4, 3, 2}))),
        settings_(draw_settings(choices, keys_)),
        optimizer_(settings_) {
    Strings weights;
    for (size_t i = 0; i < keys_.size(); ++i) {
      const Choices::Scope scope(choices, i);
      const DType dtype = draw_dtype(choices, "dtype", domain.dtypes & kFloats);
      Dims dims = Draw(choices, dtype).shape(0, 3);
      while (element_count(dims) > kMaxParameterElements) *std::ranges::max_element(dims) /= 2;
      weights.push_back(add_drawn_input(choices, case_, formatted("w{}", i), dtype, dims));
    }

    if (choices.chance("uninterrupted run", 80)) runs_.push_back({create_updater(), weights});
    runs_.push_back({create_updater(), weights});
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
    const size_t ending = choices_.weighted("ending", {1, 6, 3});
    for (const Run& run : runs_) {
      if (ending > 0) save(run, ending == 2 && !optimizer_.master_weights);
    }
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

  void update(size_t parameter) {
    const Choices::Scope scope(choices_, keys_.size() + gradients_);
    const std::string gradient = formatted("g{}", gradients_++);
    const Tensor initial = case_.inputs[parameter].tensor;
    draw_gradient(choices_, case_, gradient, optimizer_, initial.dtype(), initial.dims());
    for (Run& run : runs_) {
      run.weights[parameter] =
          add_step("Update", {{"key", int64_t{keys_[parameter]}}},
                   {run.updater, run.weights[parameter], gradient}, formatted("w{}", parameter));
    }
  }

  std::string save(const Run& run, bool as_scala_stream) {
    if (as_scala_stream) return add_step("SaveStates", {}, {run.updater}, "stream");
    Strings inputs{run.updater};
    inputs.insert(inputs.end(), run.weights.begin(), run.weights.end());
    return add_step("SaveCheckpoint", keys_attribute(), inputs, "checkpoint");
  }

  void interrupt(TrainingEvent event, bool source_stops) {
    Run run = runs_.back();
    if (event == TrainingEvent::copy) {
      run.updater = add_step("CopyUpdater", {}, {run.updater}, "updater");
    } else if (event == TrainingEvent::scala_stream && !optimizer_.master_weights) {
      const std::string stream = save(run, true);
      run.updater = add_step("LoadStates", {}, {create_updater(), stream}, "updater");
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
  std::vector<Key> keys_;
  Attributes settings_;
  Optimizer optimizer_;
  Case case_;
  std::vector<Run> runs_;
  size_t gradients_ = 0;
};

}  // namespace

Case draw_training(Choices& choices, const Domain& domain) {
  return TrainingDrawer(choices, domain).draw();
}

}  // namespace tensorvet
