#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>
#include <rapidcheck/state.h>

#include "properties/tests/state/files.hpp"

// An updater against a map of plain numbers. The settings are powers of two and the gradients small
// integers, so both are exact until a double runs out of bits.

namespace tensorvet {
namespace {

constexpr Key kModelKeys = 4;

struct UpdaterModel {
  struct Entry {
    int64_t steps = 0;
    double momentum = 0;
  };

  bool has_momentum = false;
  std::map<Key, Entry> entries;
  std::array<double, kModelKeys> weights{};
};

// The last parameter is empty.
struct Training {
  explicit Training(bool has_momentum)
      : updater(Optimizer({{"rule", "sgd"},
                           {"lr", 1.0},
                           {"momentum", has_momentum ? 0.5 : 0.0},
                           {"lr_mult.1", 0.5},
                           {"schedule", "milestones"},
                           {"milestones", Dims{3}},
                           {"decay_factor", 0.25}})) {
    for (Key key = 0; key < kModelKeys; ++key)
      weights.emplace(key, Tensor(DType::float64, {key + 1 < kModelKeys ? 1 : 0}));
  }

  Updater updater;
  Weights weights;
};

struct UpdaterCommand : rc::state::Command<UpdaterModel, Training> {
  virtual void perform(Training& training) const = 0;

  void run(const UpdaterModel& before, Training& training) const final {
    perform(training);
    const UpdaterModel model = nextState(before);
    RC_ASSERT(training.updater.states().size() == model.entries.size());
    for (const auto& [key, entry] : model.entries) {
      const KeyState& state = training.updater.states().at(key);
      RC_ASSERT(state.steps == entry.steps);
      RC_ASSERT(state.tensors.size() == (model.has_momentum ? 1U : 0U));
      if (key + 1 == kModelKeys) continue;
      RC_ASSERT(training.weights.at(key).reals().at(0) == model.weights.at(key));
      if (model.has_momentum) RC_ASSERT(state.tensors[0].reals().at(0) == entry.momentum);
    }
  }
};

struct UpdateKey final : UpdaterCommand {
  Key key = *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, kModelKeys));
  int gradient = *rc::gen::inRange(-8, 9);

  void apply(UpdaterModel& model) const override {
    UpdaterModel::Entry& entry = model.entries[key];
    ++entry.steps;
    const bool decayed =
        std::ranges::any_of(model.entries, [](const auto& each) { return each.second.steps > 3; });
    const double rate = (decayed ? 0.25 : 1) * (key == 1 ? 0.5 : 1);
    entry.momentum = (model.has_momentum ? entry.momentum / 2 : 0) - rate * gradient;
    model.weights.at(key) += entry.momentum;
  }

  void perform(Training& training) const override {
    const Tensor& weight = training.weights.at(key);
    training.updater.update(key, weight, filled(weight.dims(), gradient, DType::float64));
  }

  void show(std::ostream& out) const override {
    out << "Update(" << key << ", " << gradient << ")";
  }
};

struct ResumeFromCheckpoint final : UpdaterCommand {
  void perform(Training& training) const override {
    Checkpoint checkpoint =
        read_from(checkpoint_of(training.updater, training.weights), read_checkpoint);
    training.updater = std::move(checkpoint.updater);
    training.weights = std::move(checkpoint.weights);
  }
};

struct ResumeFromScalaStream final : UpdaterCommand {
  void apply(UpdaterModel& model) const override {
    for (auto& [key, entry] : model.entries) entry.steps = 0;
  }

  void perform(Training& training) const override {
    const Bytes bytes = scala_stream_of(training.updater);
    training.updater = Updater(training.updater.optimizer());
    MemoryReader in(bytes);
    load_scala_states(in, training.updater);
  }
};

struct TrainACopy final : UpdaterCommand {
  void perform(Training& training) const override {
    Updater copy = training.updater;
    copy.update(0, floats({1}, {1}, DType::float64), floats({1}, {1}, DType::float64));
  }
};

struct LoadACutStream final : UpdaterCommand {
  size_t cut = *rc::gen::inRange<size_t>(0, 1000);

  void perform(Training& training) const override {
    Training other(!training.updater.optimizer().slots.empty());
    for (const auto& [key, weight] : other.weights)
      other.updater.update(key, weight, weight.copy());
    const Bytes bytes = scala_stream_of(other.updater);
    MemoryReader in(ByteView(bytes).first(cut % bytes.size()));
    RC_ASSERT_THROWS_AS(load_scala_states(in, training.updater), Error);
  }
};

RC_GTEST_PROP(StateMachines, AnUpdaterIsAMapOfNumbers, (bool has_momentum)) {
  const UpdaterModel model{has_momentum};
  Training training(has_momentum);
  const auto command =
      rc::state::gen::execOneOfWithArgs<UpdateKey, UpdateKey, UpdateKey, UpdateKey,
                                        ResumeFromCheckpoint, ResumeFromScalaStream, TrainACopy,
                                        LoadACutStream>();
  rc::state::runAll(*rc::gen::scale(0.25, rc::state::gen::commands(model, command)), model,
                    training);
}

}  // namespace
}  // namespace tensorvet
