#include "state/datasets/steps.hpp"

#include <array>
#include <utility>

#include "state/datasets/cursor_blob.hpp"
#include "tensor/rows.hpp"

// These are Caffe2's dataset operators, with its names and attributes.

namespace tensorvet {
namespace {

std::vector<Value> as_values(const Fields& fields) { return {fields.begin(), fields.end()}; }

FieldTree tree_of(const Attributes& attributes) {
  return FieldTree(attributes.get<Strings>("fields"));
}

// Rows of no elements cost a case nothing, but each costs an offset here.
Fields fields_from(const StepCall& call, size_t first) {
  Fields fields = call.tensors(first);
  for (const Tensor& field : fields) {
    if (field.rank() > 0) ElementBudget().spend(call.step.op, {row_count(field)});
  }
  return fields;
}

std::vector<Value> create_cursor(const StepCall& call) {
  call.require_inputs(0);
  return {handle_of(TreeCursor(tree_of(call.attributes({}, {"fields"}))))};
}

std::vector<Value> reset_cursor(const StepCall& call) {
  call.object<TreeCursor>(0).reset();
  return {call.only_input<Handle>()};
}

std::vector<Value> cursor_offset(const StepCall& call) {
  call.require_inputs(1);
  const Dims offsets = call.object<TreeCursor>(0).offsets();
  for (const int64_t offset : offsets) {
    if (!std::in_range<int32_t>(offset)) fail("the offset {} does not fit in int32", offset);
  }
  return {Tensor::from_integers(DType::int32, {std::ssize(offsets)}, offsets)};
}

std::vector<Value> read_next_batch(const StepCall& call) {
  return as_values(
      call.object<TreeCursor>(0).read_next(fields_from(call, 1), batch_options_of(call)));
}

std::vector<Value> compute_offset(const StepCall& call) {
  return {call.object<TreeCursor>(0).compute_offsets(fields_from(call, 1))};
}

std::vector<Value> shuffled_order(const StepCall& call) {
  const Fields fields = fields_from(call, 1);
  return {sort_and_shuffle({call.object<TreeCursor>(0).tree(), fields}, shuffle_options_of(call))};
}

std::vector<Value> read_random_batch(const StepCall& call) {
  return as_values(call.object<TreeCursor>(0).read_random(
      fields_from(call, 3), call.input<Tensor>(1), call.input<Tensor>(2), batch_options_of(call)));
}

std::vector<Value> append_dataset(const StepCall& call) {
  const Fields both = fields_from(call, 0);
  Fields dataset(both.begin(), both.begin() + std::ssize(both) / 2);
  append(dataset, std::span(both).subspan(dataset.size()));
  // Appending a dataset to itself, over and over, would double it each time.
  for (const Tensor& field : dataset) ElementBudget().spend(call.step.op, field.dims());
  return as_values(dataset);
}

std::vector<Value> trim_dataset(const StepCall& call) {
  const Attributes attributes = call.attributes({{"multiple_of", int64_t{1}}}, {"fields"});
  Fields dataset = fields_from(call, 0);
  trim(tree_of(attributes), dataset, attributes.integer("multiple_of"));
  return as_values(dataset);
}

std::vector<Value> check_dataset(const StepCall& call) {
  const FieldTree tree = tree_of(call.attributes({}, {"fields"}));
  const Fields fields = fields_from(call, 0);
  const DatasetView dataset(tree, fields);
  dataset.check_consistency();
  return {Tensor::from_integers(DType::int64, {}, Dims{dataset.records()})};
}

std::vector<Value> save_cursor(const StepCall& call) {
  call.require_inputs(1);
  return {write_to_memory(
      [&](ByteSink& out) { write_cursor_blob(out, "cursor", call.object<TreeCursor>(0)); })};
}

std::vector<Value> load_cursor(const StepCall& call) {
  return {handle_of(read_cursor_blob(call.only_input<Bytes>()).cursor)};
}

constexpr std::array<StateStep, 12> kCursorSteps{
    {{"CreateTreeCursor", create_cursor},
     {"ResetCursor", reset_cursor},
     {"GetCursorOffset", cursor_offset},
     {"ReadNextBatch", read_next_batch},
     {"ComputeOffset", compute_offset},
     {"SortAndShuffle", shuffled_order},
     {"ReadRandomBatch", read_random_batch},
     {"AtomicAppend", append_dataset},
     {"TrimDataset", trim_dataset},
     {"CheckDatasetConsistency", check_dataset},
     {"SaveCursor", save_cursor},
     {.name = "LoadCursor", .run = load_cursor, .resumes = true}}};

}  // namespace

BatchOptions batch_options_of(const StepCall& call) {
  Attributes defaults{{"batch_size", int64_t{1}}, {"enforce_batch_size", int64_t{0}}};
  const bool is_random = call.step.op == "ReadRandomBatch";
  if (is_random) defaults.set("loop_over", int64_t{0});
  const Attributes given = call.attributes(defaults);
  return {given.integer("batch_size"), given.flag("enforce_batch_size"),
          is_random && given.flag("loop_over")};
}

ShuffleOptions shuffle_options_of(const StepCall& call) {
  constexpr int64_t kOne = 1;
  const Attributes given = call.attributes({{"sort_by_field_idx", kOne},
                                            {"batch_size", kOne},
                                            {"shuffle_size", kOne},
                                            {"seed", int64_t{0}}});
  return {given.integer("sort_by_field_idx"), given.integer("batch_size"),
          given.integer("shuffle_size"), static_cast<uint64_t>(given.integer("seed"))};
}

std::span<const StateStep> cursor_steps() { return kCursorSteps; }

}  // namespace tensorvet
