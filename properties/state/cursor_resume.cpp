#include <algorithm>
#include <map>
#include <numeric>

#include "judge/judge.hpp"
#include "properties/registry.hpp"
#include "properties/state/draw_reading.hpp"
#include "properties/state/round_trip.hpp"
#include "state/datasets/steps.hpp"
#include "tensor/rows.hpp"

namespace tensorvet {
namespace {

Dims counting(int64_t begin, int64_t end) {
  Dims numbers(end - begin);
  std::iota(numbers.begin(), numbers.end(), begin);
  return numbers;
}

// A consistent dataset as a list of records, found by running sums of the lengths.
class Records {
 public:
  Records(const FieldTree& tree, Fields fields) : tree_(tree), fields_(std::move(fields)) {
    DatasetView(tree, fields_).check_consistency();
    ElementBudget budget;
    for (size_t i = 0; i < fields_.size(); ++i)
      budget.spend(tree.names()[i], {row_count(fields_[i])});
    starts_.push_back(counting(0, count() + 1));
    for (size_t domain = 1; domain < tree.domain_count(); ++domain) {
      const size_t field = tree.length_field_of(domain);
      Dims sums{0};
      for (const uint64_t length : fields_[field].bits())
        sums.push_back(sums.back() + static_cast<int64_t>(length));
      Dims starts = starts_[tree.domain_of(field)];
      for (int64_t& start : starts) start = sums[start];
      starts_.push_back(std::move(starts));
    }
  }

  int64_t count() const { return fields_.empty() ? 0 : row_count(fields_.front()); }

  Dims position(int64_t record) const {
    Dims offsets;
    for (const Dims& starts : starts_) offsets.push_back(starts[record]);
    return offsets;
  }

  Tensor matrix() const {
    Dims offsets;
    for (int64_t record = 0; record <= count(); ++record) {
      for (const int64_t offset : position(record)) offsets.push_back(offset);
    }
    return Tensor::from_integers(DType::int64, {count() + 1, std::ssize(starts_)}, offsets);
  }

  std::vector<Value> batch(const Dims& records) const {
    std::vector<Value> tensors;
    ElementBudget budget;
    for (size_t field = 0; field < fields_.size(); ++field) {
      const Dims& starts = starts_[tree_.domain_of(field)];
      Dims rows;
      for (const int64_t record : records) {
        if (record < 0 || record >= count()) fail("there is no record {}", record);
        const int64_t width = std::max<int64_t>(
            fields_[field].size() / std::max<int64_t>(row_count(fields_[field]), 1), 1);
        budget.spend("the batch", {starts[record + 1] - starts[record], width});
        for (int64_t row = starts[record]; row < starts[record + 1]; ++row) rows.push_back(row);
      }
      tensors.emplace_back(take_rows(fields_[field], rows));
    }
    return tensors;
  }

 private:
  const FieldTree& tree_;
  Fields fields_;
  std::vector<Dims> starts_;  // For each domain, the first row of each record, and then the end.
};

std::vector<Value> joined_fields(const Fields& both) {
  std::vector<Value> fields;
  for (size_t i = 0; i < both.size() / 2; ++i) {
    const Tensor& first = both[i];
    const Tensor& second = both[both.size() / 2 + i];
    std::vector<uint64_t> elements = first.bits();
    for (const uint64_t element : second.bits()) elements.push_back(element);
    const Dims dims = with_rows(second.dims(), row_count(first) + row_count(second));
    fields.emplace_back(Tensor::from_bits(second.dtype(), dims, elements));
  }
  return fields;
}

// The order has each record once, and each batch comes from one window of the sorted records.
std::optional<Failure> check_windows(const std::string& name, const Dims& order, const Dims& keys,
                                     const ShuffleOptions& options) {
  const int64_t count = std::ssize(order);
  Dims sorted = counting(0, count);
  std::ranges::sort(sorted, {}, [&](int64_t record) { return std::pair(keys[record], record); });
  const int64_t batch = options.batch_size;
  const int64_t window =
      std::max<int64_t>(batch * std::min(options.shuffle_size, count / batch), 1);
  std::map<int64_t, int64_t> window_of;
  for (int64_t i = 0; i < count; ++i) window_of[sorted[i]] = i / window;
  int64_t current = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto record = window_of.extract(order[i]);
    const auto failed = [&](const char* why) {
      return Failure{Kind::state, formatted("{}[{}] is {}, {}", name, i, order[i], why), why};
    };
    if (record.empty()) return failed("which is no record that is still to come");
    if (i % batch == 0) current = record.mapped();
    if (i >= count - count % batch) current = i / window;
    if (record.mapped() != current) return failed("from the wrong window of the sorted records");
  }
  return std::nullopt;
}

// A cursor is here the number of its next record, and a blob is a copy of that. Each batch must be
// the very records from there on, so the batches of a pass, joined, are the dataset.
class ReadingJudge {
 public:
  std::optional<Failure> check(const Trace& trace, const Step& step) {
    if (step.op == "AtomicAppend") require_valid(trace, step);
    const std::vector<Value> inputs = trace.inputs_of(step);
    const StepCall call{step, inputs};
    if (step.op == "SaveCursor") {
      blobs_.emplace(step.outputs.front(), *cursor_of(call));
      return expect_success(trace, step);
    }
    if (step.op == "SortAndShuffle") return check_shuffle(trace, call);
    const std::vector<Value> expected = outputs_of(call);
    if (expected.empty())
      return expect_refusal(step, trace.output(step), "the cursor is past the end");
    if (auto failure = expect_success(trace, step)) return failure;
    for (size_t i = 0; i < expected.size(); ++i) {
      const Value& actual = trace.output(step, i);
      if (auto failure = compare_exactly(step.outputs[i], expected[i], actual)) return failure;
    }
    return std::nullopt;
  }

 private:
  struct Cursor {
    FieldTree tree;
    Dims offsets;

    int64_t place() const { return offsets.empty() ? 0 : offsets.front(); }
  };

  std::shared_ptr<Cursor> cursor_of(const StepCall& call) const {
    const auto found =
        call.inputs.empty() ? cursors_.end() : cursors_.find(call.step.inputs.front());
    if (found == cursors_.end()) call.reject_input(0);
    return found->second;
  }

  std::vector<Value> named(const StepCall& call, std::shared_ptr<Cursor> cursor) {
    cursors_[call.step.outputs.front()] = std::move(cursor);
    return {Handle{}};
  }

  std::optional<Failure> check_shuffle(const Trace& trace, const StepCall& call) const {
    const FieldTree& tree = cursor_of(call)->tree;
    const Fields fields = call.tensors(1);
    const int64_t count = Records(tree, fields).count();
    const ShuffleOptions options = shuffle_options_of(call);
    sort_and_shuffle({tree, fields}, options);  // Only to refuse invalid options.
    const std::string& name = call.step.outputs.front();
    const Value& order = trace.output(call.step);
    if (auto failure = compare_type(name, DType::int64, {count}, order)) return failure;
    const Dims keys = options.sort_field < 0 ? Dims(count) : fields[options.sort_field].integers();
    return check_windows(name, std::get<Tensor>(order).integers(), keys, options);
  }

  // Empty if the step must be refused.
  std::vector<Value> outputs_of(const StepCall& call) {
    const std::string& op = call.step.op;
    const Attributes& attributes = call.step.attributes;
    if (op == "AtomicAppend") return joined_fields(call.tensors());
    if (op == "LoadCursor") {
      const auto blob = call.inputs.empty() ? blobs_.end() : blobs_.find(call.step.inputs.front());
      if (blob == blobs_.end()) call.reject_input(0);
      return named(call, std::make_shared<Cursor>(blob->second));
    }
    if (op == "CreateTreeCursor" || op == "TrimDataset" || op == "CheckDatasetConsistency") {
      const FieldTree tree(attributes.get<Strings>("fields"));
      if (op == "CreateTreeCursor") return named(call, std::make_shared<Cursor>(Cursor{tree}));
      const Records records(tree, call.tensors());
      if (op != "TrimDataset")
        return {Tensor::from_integers(DType::int64, {}, Dims{records.count()})};
      const int64_t multiple =
          attributes.over({{"multiple_of", int64_t{1}}}).integer("multiple_of");
      if (multiple < 1) fail("multiple_of is {}", multiple);
      return records.batch(counting(0, records.count() - records.count() % multiple));
    }
    Cursor& cursor = *cursor_of(call);
    if (op == "ReadNextBatch") return read_next(call, cursor);
    if (op == "ReadRandomBatch") return read_random(call, cursor);
    if (op == "GetCursorOffset") {
      return {Tensor::from_integers(DType::int32, {std::ssize(cursor.offsets)}, cursor.offsets)};
    }
    if (op == "ResetCursor") {
      cursor.offsets.clear();
      return named(call, cursor_of(call));
    }
    if (op != "ComputeOffset") fail("cursor_resume has no {} step", op);
    const Records records(cursor.tree, call.tensors(1));
    cursor.offsets = records.position(0);
    return {records.matrix()};
  }

  static BatchOptions batch_of(const StepCall& call) {
    const BatchOptions batch = batch_options_of(call);
    if (batch.size < 0 || batch.size > INT32_MAX) fail("batch_size is {}", batch.size);
    return batch;
  }

  static std::vector<Value> read_next(const StepCall& call, Cursor& cursor) {
    const Records records(cursor.tree, call.tensors(1));
    const BatchOptions batch = batch_of(call);
    const int64_t begin = cursor.place();
    if (begin > records.count()) return {};
    if (cursor.offsets.size() > 1 && cursor.offsets != records.position(begin)) {
      fail("ReadNextBatch is given other records than those that its cursor has read");
    }
    const int64_t end = std::min(begin + batch.size, records.count());
    cursor.offsets = records.position(end);
    return records.batch(batch.enforce_size && end - begin < batch.size ? Dims{}
                                                                        : counting(begin, end));
  }

  static std::vector<Value> read_random(const StepCall& call, Cursor& cursor) {
    const Records records(cursor.tree, call.tensors(3));
    const auto& indices = call.input<Tensor>(1);
    if (indices.dtype() != DType::int64 || indices.rank() != 1) call.reject_input(1);
    if (!same_contents(call.input<Tensor>(2), records.matrix())) call.reject_input(2);
    const Dims order = indices.integers();
    const int64_t count = std::ssize(order);
    const BatchOptions batch = batch_of(call);
    int64_t place = cursor.place();
    int64_t begin = batch.enforce_size && place + batch.size > count ? count : place;
    if (batch.loop_over && begin >= count) begin = place = 0;
    cursor.offsets = {place + batch.size};
    return records.batch({order.begin() + std::min(begin, count),
                          order.begin() + std::min(begin + batch.size, count)});
  }

  std::map<std::string, std::shared_ptr<Cursor>> cursors_;
  std::map<std::string, Cursor> blobs_;
};

Verdict check_reading(const Case& the_case, Backend& backend) {
  ReadingJudge judge;
  return check_each_step(the_case, backend, [&](const Trace& trace, const Step& step) {
    return judge.check(trace, step);
  });
}

}  // namespace

Property cursor_resume() {
  return {.name = "cursor_resume",
          .claim = "a cursor reads each record once and in order, however it is saved and loaded",
          .subject = Subject::state,
          .dtypes = kCommonDTypes,
          .hooks = "ReadNextBatch CreateTreeCursor SaveCursor LoadCursor",
          .draw = draw_reading,
          .check = check_reading,
          .share = 6};
}

}  // namespace tensorvet
