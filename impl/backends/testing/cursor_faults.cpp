#include "backends/testing/fault.hpp"
#include "state/datasets/tree_cursor.hpp"

namespace tensorvet::faulty {
namespace {

Alteration loading_offsets(void (*change)(Dims&)) {
  return in_step("cursor_resume", "LoadCursor", [change](const StepCall& call) -> StepValues {
    const StepValues loaded = run_rightly(call);
    const TreeCursor& cursor = StepCall{call.step, loaded}.object<TreeCursor>(0);
    Dims offsets = cursor.offsets();
    change(offsets);
    return {handle_of(TreeCursor(cursor.tree(), offsets))};
  });
}

Alteration reading_as_if(std::string_view step, Attributes changes) {
  return in_step("cursor_resume", step, [changes = std::move(changes)](const StepCall& call) {
    return run_with(call, changes);
  });
}

// A cursor that has read nothing has no offsets, and the writer then leaves the tensor out.
void require_offsets(Dims& offsets) {
  if (offsets.empty()) fail("the blob has no tensor");
}

void forget_the_deepest(Dims& offsets) {
  if (offsets.size() > 2) offsets.back() = 0;
}

void read_one_byte_of_a_varint(Dims& offsets) {
  for (int64_t& offset : offsets) offset %= 128;
}

}  // namespace

std::vector<Fault> cursor_faults() {
  return {
      {"empty_offsets_always_read", loading_offsets(require_offsets), "", {.steps = 3}},
      {"nested_offset_lost",
       loading_offsets(forget_the_deepest),
       "meta-pytorch/data#1437",
       {.steps = 5}},
      {"one_byte_offsets",
       loading_offsets(read_one_byte_of_a_varint),
       "",
       {.steps = 5, .elements = 128}},
      {"short_batch_dropped", reading_as_if("ReadNextBatch", {{"enforce_batch_size", 1}})},
      {"no_second_epoch",
       reading_as_if("ReadRandomBatch", {{"loop_over", 0}}),
       "apache/mxnet#15535",
       {.steps = 5}},
  };
}

}  // namespace tensorvet::faulty
