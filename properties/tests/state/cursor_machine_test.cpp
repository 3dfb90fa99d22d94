#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>
#include <rapidcheck/state.h>

#include "properties/tests/support.hpp"
#include "state/datasets/cursor_blob.hpp"

// A cursor on a dataset two levels deep, against a list of records and the number of the next one.

namespace tensorvet {
namespace {

using NestedRecord = std::vector<Dims>;
using RecordList = std::vector<NestedRecord>;

struct CursorModel {
  RecordList records;
  size_t next = 0;
  bool is_fresh = true;

  RecordList next_records(size_t count) const {
    const size_t begin = std::min(next, records.size());
    return {records.data() + begin, records.data() + std::min(begin + count, records.size())};
  }
};

Fields fields_of(const RecordList& records) {
  std::array<Dims, 3> columns;
  for (const NestedRecord& record : records) {
    columns[0].push_back(std::ssize(record));
    for (const Dims& values : record) {
      columns[1].push_back(std::ssize(values));
      columns[2].insert(columns[2].end(), values.begin(), values.end());
    }
  }
  const auto lengths = [](const Dims& each) {
    return integers({std::ssize(each)}, each, DType::int32);
  };
  return {lengths(columns[0]), lengths(columns[1]), list(columns[2])};
}

Strings shown_fields(const Fields& fields) {
  Strings texts;
  for (const Tensor& field : fields) texts.push_back(shown(field));
  return texts;
}

struct Reading {
  Fields dataset = fields_of({});
  std::unique_ptr<TreeCursor> cursor =
      std::make_unique<TreeCursor>(FieldTree({"a:lengths", "a:b:lengths", "a:b:values"}));
};

using CursorCommand = rc::state::Command<CursorModel, Reading>;

size_t small_number(size_t low, size_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

struct AppendRecords final : CursorCommand {
  RecordList more = *rc::gen::resize(3, rc::gen::arbitrary<RecordList>());

  void apply(CursorModel& model) const override {
    model.records.insert(model.records.end(), more.begin(), more.end());
  }

  void run(const CursorModel& model, Reading& reading) const override {
    append(reading.dataset, fields_of(more));
    RC_ASSERT(shown_fields(reading.dataset) == shown_fields(fields_of(nextState(model).records)));
    DatasetView(reading.cursor->tree(), reading.dataset).check_consistency();
  }
};

struct TrimAndReset final : CursorCommand {
  size_t multiple = small_number(1, 3);

  void apply(CursorModel& model) const override {
    model.records.resize(model.records.size() / multiple * multiple);
    model = {model.records};
  }

  void run(const CursorModel& model, Reading& reading) const override {
    trim(reading.cursor->tree(), reading.dataset, static_cast<int64_t>(multiple));
    reading.cursor->reset();
    RC_ASSERT(shown_fields(reading.dataset) == shown_fields(fields_of(nextState(model).records)));
  }
};

struct ReadInOrder final : CursorCommand {
  size_t size = small_number(0, 3);
  bool enforced = *rc::gen::arbitrary<bool>();

  void checkPreconditions(const CursorModel& model) const override {
    RC_PRE(model.next <= model.records.size());
  }

  void apply(CursorModel& model) const override {
    model.next += model.next_records(size).size();
    model.is_fresh = false;
  }

  void run(const CursorModel& model, Reading& reading) const override {
    RecordList expected = model.next_records(size);
    if (enforced && expected.size() < size) expected.clear();
    const Fields batch =
        reading.cursor->read_next(reading.dataset, {static_cast<int64_t>(size), enforced});
    RC_ASSERT(shown_fields(batch) == shown_fields(fields_of(expected)));
  }

  void show(std::ostream& out) const override {
    out << "ReadInOrder(" << size << ", " << enforced << ")";
  }
};

// The indices list the records from the last to the first.
struct ReadBackward final : CursorCommand {
  size_t size = small_number(1, 3);

  void apply(CursorModel& model) const override {
    model.next = (model.next < model.records.size() ? model.next : 0) + size;
    model.is_fresh = false;
  }

  void run(const CursorModel& model, Reading& reading) const override {
    const CursorModel backward{{model.records.rbegin(), model.records.rend()},
                               nextState(model).next - size};
    Dims indices;
    for (int64_t i = std::ssize(model.records); i-- > 0;) indices.push_back(i);
    const Tensor matrix = TreeCursor(reading.cursor->tree()).compute_offsets(reading.dataset);
    const Fields batch =
        reading.cursor->read_random(reading.dataset, list(indices), matrix,
                                    {.size = static_cast<int64_t>(size), .loop_over = true});
    RC_ASSERT(shown_fields(batch) == shown_fields(fields_of(backward.next_records(size))));
  }

  void show(std::ostream& out) const override { out << "ReadBackward(" << size << ")"; }
};

struct ResumeFromBlob final : CursorCommand {
  void run(const CursorModel& model, Reading& reading) const override {
    const Bytes blob =
        write_to_memory([&](ByteSink& out) { write_cursor_blob(out, "c", *reading.cursor); });
    reading.cursor = std::make_unique<TreeCursor>(read_cursor_blob(blob).cursor);
    RC_ASSERT(reading.cursor->offsets().empty() == model.is_fresh);
  }
};

RC_GTEST_PROP(StateMachines, ACursorIsANumberInAListOfRecords, ()) {
  const CursorModel model;
  Reading reading;
  const auto command = rc::state::gen::execOneOfWithArgs<AppendRecords, AppendRecords, TrimAndReset,
                                                         ReadInOrder, ReadInOrder, ReadBackward,
                                                         ResumeFromBlob, ResumeFromBlob>();
  rc::state::runAll(*rc::gen::scale(0.25, rc::state::gen::commands(model, command)), model,
                    reading);
}

}  // namespace
}  // namespace tensorvet
