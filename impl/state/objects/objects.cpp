#include "state/objects/objects.hpp"

#include <array>

namespace tensorvet {
namespace {

constexpr int64_t kMostRepeats = 100'000;
constexpr int64_t kMostRecords = 10'000;

// A repeated gradient is scaled by these in turn. With a constant one, Adam's step would hide the
// loss of its state.
constexpr std::array kGradientScales{1.0, -0.5, 2.0};

int64_t count_within(const Attributes& attributes, std::string_view name, int64_t least,
                     int64_t most) {
  const int64_t count = integer_at_least(attributes, name, least);
  if (count > most) fail("{} is {}; the limit is {}", name, count, with_commas(most));
  return count;
}

template <class Object>
Object& object_in(const StepCall& call) {
  auto* object = std::get_if<Object>(&call.object<Resumable>(0));
  if (object == nullptr) call.reject_input(0);
  return *object;
}

std::vector<Value> create_trainer(const StepCall& call) {
  Attributes settings = call.step.attributes.over({{"rule", "adam"}});
  for (const std::string_view name : {"binding", "groups", "frozen", "new_processes"})
    settings.erase(name);
  Trainer trainer{Updater(Optimizer(settings))};
  for (const Tensor& weight : call.tensors())
    trainer.weights.emplace(static_cast<Key>(trainer.weights.size()), weight.copy());
  return {handle_of(Resumable(std::move(trainer)))};
}

std::vector<Value> train(const StepCall& call) {
  auto& [updater, weights] = object_in<Trainer>(call);
  call.require_inputs(1 + weights.size());
  const Attributes attributes = call.attributes({{"times", int64_t{1}}, {"sparse", int64_t{0}}});
  for (int64_t i = 0; i < count_within(attributes, "times", 1, kMostRepeats); ++i) {
    for (const auto& [key, weight] : weights) {
      if (std::holds_alternative<LeftOff>(call.inputs[1 + key])) continue;
      const auto& given = call.input<Tensor>(1 + key);
      Reals values = given.reals();
      for (double& x : values) x *= kGradientScales[i % kGradientScales.size()];
      const Tensor dense = Tensor::from_reals(given.dtype(), given.dims(), values);
      const Optimizer& optimizer = updater.optimizer();
      const bool is_sparse =
          attributes.flag("sparse") && dense.rank() > 0 && optimizer.rule != Rule::adagrad;
      updater.update(key, weight,
                     is_sparse ? Gradient(SparseTensor::from_dense(StorageType::row_sparse, dense))
                               : Gradient(dense));
    }
  }
  std::vector<Value> results;
  for (const auto& [key, weight] : weights) results.emplace_back(weight.copy());
  return results;
}

std::vector<Value> create_loader(const StepCall& call) {
  call.require_inputs(0);
  const Attributes attributes =
      call.attributes({{"batch_size", int64_t{3}}}, {"records", "binding", "new_processes"});
  return {handle_of(Resumable(Loader{count_within(attributes, "records", 0, kMostRecords),
                                     count_within(attributes, "batch_size", 1, kMostRecords)}))};
}

std::vector<Value> next_batches(const StepCall& call) {
  auto& loader = object_in<Loader>(call);
  const Attributes attributes =
      call.attributes({{"count", int64_t{1}}, {"epochs", kMostRepeats}}, {"until"});
  int64_t epochs = attributes.integer("epochs");
  std::string lines;
  for (int64_t left = count_within(attributes, "count", 0, kMostRepeats); left > 0 && epochs > 0;
       --left) {
    const std::string batch = loader.next_batch();
    if (batch == kEndOfAnEpoch) --epochs;
    lines += batch + "\n";
  }
  return {Bytes(lines.begin(), lines.end())};
}

Bytes checkpoint_of(const Trainer& trainer) {
  return write_to_memory(
      [&](ByteSink& out) { write_checkpoint(out, trainer.updater, trainer.weights); });
}

std::vector<Value> take_checkpoint(const StepCall& call) {
  if (const auto* trainer = std::get_if<Trainer>(&call.object<Resumable>(0)))
    checkpoint_of(*trainer);
  return {call.inputs.front()};
}

// A loader's checkpoint would be all that it has.
std::vector<Value> resume(const StepCall& call) {
  if (auto* trainer = std::get_if<Trainer>(&call.object<Resumable>(0))) {
    const Bytes file = checkpoint_of(*trainer);
    MemoryReader reader(file);
    Checkpoint checkpoint = read_checkpoint(reader);
    *trainer = {std::move(checkpoint.updater), std::move(checkpoint.weights)};
  }
  return {call.inputs.front()};
}

std::string state_of(const Loader& loader) {
  return formatted("epoch\t{}\nrecord\t{}\n", loader.position.epoch, loader.position.record);
}

std::string state_of(const Trainer& trainer) {
  const Updater& updater = trainer.updater;
  std::string lines = formatted("random_stream\t{}\n", updater.random().state());
  for (const auto& [key, state] : updater.states()) {
    lines += formatted("state[{}].steps\t{}\n", key, state.steps);
    for (size_t i = 0; i < state.tensors.size(); ++i) {
      const Tensor plain = state.tensors[i].plain();
      lines += formatted("state[{}].{}\t{}\t{}\n", key, updater.optimizer().slot_name(i),
                         tensor_text(plain), stable_hash(text_of(plain.storage()->bytes())));
    }
  }
  return lines;
}

std::vector<Value> describe_state(const StepCall& call) {
  const std::string lines =
      std::visit([](const auto& it) { return state_of(it); }, call.object<Resumable>(0));
  return {Bytes(lines.begin(), lines.end())};
}

constexpr std::array<StateStep, 7> kObjectSteps{{{"CreateTrainer", create_trainer},
                                                 {"Train", train},
                                                 {"CreateLoader", create_loader},
                                                 {"NextBatches", next_batches},
                                                 {"TakeCheckpoint", take_checkpoint},
                                                 {.name = "Resume", .run = resume, .resumes = true},
                                                 {"DescribeState", describe_state}}};

}  // namespace

std::string Loader::next_batch() {
  if (position.record >= records) {
    position = {position.epoch + 1, 0};
    return std::string(kEndOfAnEpoch);
  }
  // A prime above any count of records, so that its multiples meet each of them once.
  constexpr uint64_t kStride = 1'000'003;
  Dims batch;
  for (; std::ssize(batch) < batch_size && position.record < records; ++position.record) {
    const uint64_t turned = position.record + position.epoch % records;
    batch.push_back(static_cast<int64_t>(turned * kStride % records));
  }
  return bracketed(batch);
}

std::span<const StateStep> object_steps() { return kObjectSteps; }

}  // namespace tensorvet
