#include <cmath>

#include "judge/compare.hpp"
#include "properties/state/draw_optimizer.hpp"
#include "properties/tests/peers.hpp"
#include "properties/tests/support.hpp"
#include "state/arrays/formats/npz.hpp"
#include "state/optimizers/updater.hpp"
#include "tensor/rows.hpp"

// Another library trains two parameters under drawn settings. Each of its steps must lie within the
// reference's bound, and its whole run must stay beside one of ours that never sees its results.

namespace tensorvet {
namespace {

constexpr int kStepsInRun = 12;
const std::vector<Key> kBothKeys{0, 1};
const Dims kParameterDims{5, 3};

struct TrainingRun {
  Optimizer optimizer;
  std::vector<Tensor> weights;
  std::vector<std::pair<Key, Gradient>> steps;
};

// Narrows drawn settings to those that a library has, and says which gradients it takes.
struct Library {
  Variant variant;
  const char* variable;
  const char* script;
  Attributes (*narrowed)(const Optimizer&, DType&);
  bool (*takes_sparse)(const Optimizer&, DType);
};

Tensor ordinary(Random& random, DType dtype, const Dims& dims) {
  std::vector<double> values(element_count(dims));
  for (double& value : values) value = static_cast<double>(random.upto(1 << 26)) * 0x1p-24 - 2;
  return Tensor::from_reals(dtype, dims, values);
}

TrainingRun draw_run(const Library& library, Rule rule, uint64_t seed) {
  SeededChoices choices(seed);
  Optimizer drawn(draw_settings(choices, kBothKeys));
  while (drawn.rule != rule || drawn.variant != library.variant)
    drawn = Optimizer(draw_settings(choices, kBothKeys));
  DType dtype = choices.pick(
      "dtype", std::array{DType::float32, DType::float32, DType::float64, DType::float16});
  TrainingRun run{Optimizer(library.narrowed(drawn, dtype).over(drawn.settings))};
  Random random(seed);
  run.weights = {ordinary(random, dtype, kParameterDims), ordinary(random, dtype, kParameterDims)};
  for (int step = 0; step < kStepsInRun; ++step) {
    Gradient gradient = ordinary(random, dtype, kParameterDims);
    if (library.takes_sparse(run.optimizer, dtype) && choices.chance("sparse", 40)) {
      const Dims rows = choices.pick("rows", std::array<Dims, 3>{{{0, 3}, {1, 2, 4}, {4}}});
      gradient = SparseTensor(StorageType::row_sparse, kParameterDims,
                              take_rows(std::get<Tensor>(gradient), rows), {list(rows)});
    }
    run.steps.emplace_back(choices.chance("second key", 35) ? 1 : 0, gradient);
  }
  return run;
}

std::string settings_json(const Optimizer& optimizer) {
  return "{" +
         joined(optimizer.settings, ", ",
                [](const Attributes::Entry& entry) {
                  return formatted("\"{}\": {}", entry.first, to_string(entry.second));
                }) +
         "}";
}

void write_run(const Path& stem, const TrainingRun& run) {
  write_file(stem.string() + ".json", settings_json(run.optimizer));
  ArrayList list{{run.weights[0], run.weights[1]}, {{"w0", "w1"}}};
  for (size_t step = 0; step < run.steps.size(); ++step) {
    const auto add = [&](std::string_view name, const Tensor& tensor) {
      list.labels.names.push_back(formatted("{}{}", name, step));
      list.arrays.emplace_back(tensor);
    };
    const auto& [key, gradient] = run.steps[step];
    const auto* sparse = std::get_if<SparseTensor>(&gradient);
    add("key", integers({}, {key}));
    add("g", sparse != nullptr ? sparse->values() : std::get<Tensor>(gradient));
    if (sparse != nullptr) add("rows", sparse->index_arrays().front());
  }
  write_file(stem.string() + ".npz", [&](ByteSink& out) { write_npz(out, list); });
}

struct Agreement {
  int64_t elements = 0;
  int64_t undetermined = 0;
  int64_t whole_runs = 0;
};

void judge_run(const TrainingRun& run, const ArrayList& results, Agreement& agreement) {
  Updater follower(run.optimizer);
  Updater ours(run.optimizer);
  const std::vector<Tensor> theirs{run.weights[0].copy(), run.weights[1].copy()};
  const std::vector<Tensor> free{run.weights[0].copy(), run.weights[1].copy()};
  const int64_t undetermined_before = agreement.undetermined;
  auto result = results.arrays.begin();
  for (size_t step = 0; step < run.steps.size(); ++step) {
    const auto& [key, gradient] = run.steps[step];
    Update update = follower.begin_update(key, theirs[key], gradient);
    Update our_update = ours.begin_update(key, free[key], gradient);
    std::ranges::fill(update.noise, 0);
    std::ranges::fill(our_update.noise, 0);
    our_update.run();
    const std::vector<ReferenceTensor> expected = update.expected();
    for (size_t i = 0; i < expected.size(); ++i, ++result) {
      ASSERT_NE(result, results.arrays.end());
      const auto& actual = std::get<Tensor>(*result);
      ASSERT_EQ(type_text(actual), type_text(update.targets[i]));
      const Comparison comparison = compare_elements(expected[i], actual);
      const std::string name =
          formatted("step {}: {}", step, i == 0 ? "weight" : run.optimizer.slot_name(i - 1));
      ASSERT_FALSE(comparison.is_wrong())
          << describe_difference(name, expected[i], actual, comparison);
      agreement.elements += actual.size();
      agreement.undetermined += comparison.undetermined;
      update.targets[i].assign(actual);
    }
  }
  // Past an undetermined element, such as the sign of a sum near zero, right runs may part.
  if (agreement.undetermined > undetermined_before) return;
  ++agreement.whole_runs;
  const double tolerance = size_of(free[0].dtype()) == 2 ? 0.02 : 1e-3;
  for (const Key key : kBothKeys) {
    const std::vector<double> a = free[key].reals();
    const std::vector<double> b = theirs[key].reals();
    for (size_t i = 0; i < a.size(); ++i) ASSERT_NEAR(a[i], b[i], tolerance * (1 + std::abs(b[i])));
  }
}

class Trajectories : public PeerTest {
 protected:
  void compare_with(const Library& library) {
    const char* asked = std::getenv("TENSORVET_TRAJECTORIES");
    const int runs_of_each = asked == nullptr ? 25 : parse_integer<int>(asked).value_or(0);
    std::vector<TrainingRun> runs;
    for (const OptimizerDefinition& definition : all_optimizers()) {
      for (int i = 0; definition.variant == library.variant && i < runs_of_each; ++i) {
        runs.push_back(draw_run(library, definition.rule, runs.size()));
        write_run(folder / std::to_string(runs.size() - 1), runs.back());
      }
    }
    ASSERT_FALSE(runs.empty());
    ASSERT_TRUE(run_peer(library.variable, library.script));
    std::map<Rule, Agreement> agreements;
    for (size_t i = 0; i < runs.size(); ++i) {
      SCOPED_TRACE(type_text(runs[i].weights[0]) + " " + settings_json(runs[i].optimizer));
      judge_run(runs[i], load(formatted("{}.out.npz", i)), agreements[runs[i].optimizer.rule]);
    }
    for (const auto& [rule, agreement] : agreements) {
      RecordProperty(std::string(name_of(rule)),
                     formatted("{} elements, {} undetermined, {} whole runs", agreement.elements,
                               agreement.undetermined, agreement.whole_runs));
      EXPECT_GT(agreement.whole_runs, runs_of_each / 2) << name_of(rule);
    }
  }
};

Attributes what_mxnet_has(const Optimizer& o, DType& dtype) {
  Attributes changes;
  // Its classes take a limit of 0 for none, though its operators do not.
  for (const char* limit : {"clip", "clip_weights"}) {
    if (o.settings.find(limit) != nullptr && o.settings.real(limit) == 0) changes.set(limit, -1.0);
  }
  // Its schedules refuse to warm up downward.
  if (o.settings.real("warmup_lr") > o.lr) changes.set("warmup_lr", 0.0);
  // These make float32 states whatever the weight.
  const bool only_float32 = o.rule >= Rule::adagrad && o.rule <= Rule::ftrl;
  if (only_float32 && dtype == DType::float64) dtype = DType::float32;
  changes.set("master_weights", int64_t{dtype == DType::float16 ? 1 : 0});
  // Only two classes have the choice, and its kernel for SGD with master weights is never lazy.
  const bool has_choice = o.rule == Rule::adam || (o.rule == Rule::sgd && dtype != DType::float16);
  if (!has_choice && o.rule != Rule::lamb) {
    const bool is_lazy = o.rule == Rule::adagrad || o.rule == Rule::ftrl ||
                         (o.rule == Rule::nag && o.momentum == 0 && dtype != DType::float16);
    changes.set("lazy", int64_t{is_lazy ? 1 : 0});
  }
  // In place, this update's momentum sees the new weight in the decay.
  if (o.rule == Rule::nag && o.momentum != 0) changes.set("wd", 0.0);
  return changes;
}

TEST_F(Trajectories, AgreeWithMxnet) {
  SKIP_WITHOUT("TENSORVET_MXNET_PYTHON");
  compare_with({Variant::mxnet, "TENSORVET_MXNET_PYTHON", "mxnet_training.py", what_mxnet_has,
                [](const Optimizer& o, DType dtype) {
                  return (o.rule != Rule::adagrad || o.wd == 0) &&
                         (o.rule != Rule::ftrl || dtype != DType::float16);
                }});
}

// The optimizer's own settings. In PyTorch the rest is the training loop's business.
Attributes what_torch_has(const Optimizer& o, DType& dtype) {
  Attributes changes{{"rescale", 1.0},
                     {"clip", -1.0},
                     {"master_weights", int64_t{0}},
                     {"warmup_steps", int64_t{0}}};
  for (const auto& [name, value] : o.settings) {
    if (name.find("_mult.") != std::string::npos || name == "decay_factor") changes.set(name, 1.0);
    if (name == "final_lr") changes.set(name, o.lr);
  }
  if (dtype == DType::float16) dtype = DType::float32;
  return changes;
}

TEST_F(Trajectories, AgreeWithTorch) {
  SKIP_WITHOUT("TENSORVET_TORCH_PYTHON");
  compare_with({Variant::torch, "TENSORVET_TORCH_PYTHON", "torch_training.py", what_torch_has,
                [](const Optimizer&, DType) { return false; }});
}

}  // namespace
}  // namespace tensorvet
