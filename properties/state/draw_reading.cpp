#include "properties/state/draw_reading.hpp"

#include <numeric>

#include "ops/draw/values.hpp"
#include "properties/operators/draw_layout.hpp"
#include "properties/state/round_trip.hpp"
#include "tensor/rows.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kMaxReadingEvents = 10;
constexpr int64_t kWholeDataset = 10'000;

enum class ReadingEvent : uint8_t { next, save_and_load, random, offsets, reset, append, trim };

constexpr std::array kEventSteps{"ReadNextBatch",   "SaveCursor",  "ReadRandomBatch",
                                 "GetCursorOffset", "ResetCursor", "AtomicAppend",
                                 "TrimDataset"};

struct DrawnField {
  std::string name;
  size_t domain;
  size_t opens;  // A domain, or 0 if this is no length field.
  DType dtype;
  Dims dims;  // With any number of rows.
};

std::vector<DrawnField> draw_fields(Choices& choices, DTypeSet dtypes) {
  std::vector<DrawnField> fields;
  Strings prefixes{""};
  const size_t count = 1 + choices.weighted("fields", {2, 3, 4, 3, 2, 2});
  for (size_t i = 0; i < count; ++i) {
    // Counted from the newest domain, so that deep nests are common.
    const size_t back = std::min(choices.weighted("domain", {5, 2, 1}), prefixes.size() - 1);
    const size_t domain = prefixes.size() - 1 - back;
    const std::string name = prefixes[domain] + static_cast<char>('a' + i);
    const bool has_lengths = choices.chance("length field", 40);
    const DType dtype = draw_dtype(choices, kDTypeQuestion, dtypes);
    const Dims dims =
        choices.pick("row shape", std::array<Dims, 6>{{{0}, {0}, {0}, {0, 2}, {0, 0}, {0, 3, 1}}});
    if (has_lengths) {
      fields.push_back({name + ":lengths", domain, prefixes.size(), DType::int32, {0}});
      prefixes.push_back(name + ":");
    } else {
      fields.push_back({name, domain, 0, dtype, dims});
    }
  }
  return fields;
}

class ReadingDrawer {
 public:
  ReadingDrawer(Choices& choices, const Domain& domain)
      : choices_(choices),
        domain_(domain),
        fields_(draw_fields(choices, domain.dtypes)),
        dataset_(draw_records()) {
    Strings names;
    for (const DrawnField& field : fields_) names.push_back(field.name);
    tree_ = {{"fields", names}};
    cursor_ = add_step("CreateTreeCursor", tree_, {}, "cursor");
  }

  Case draw() {
    bool saved = false;
    const int64_t events = choices_.between("events", 0, kMaxReadingEvents);
    for (int64_t i = 0; i < events; ++i) {
      const auto event =
          static_cast<ReadingEvent>(choices_.weighted("event", {10, 6, 5, 3, 2, 2, 1}));
      // The large sizes leave offsets that take several bytes in a blob.
      constexpr std::array kSizes{1, 2, 3, 7, 0, 150, 70'000};
      const int64_t size = kSizes[choices_.weighted("size", {10, 10, 6, 4, 2, 2, 1})];
      const size_t option = choices_.weighted("option", {5, 2, 2, 1});
      if (!domain_.offers(kEventSteps[static_cast<size_t>(event)])) continue;
      add_event(event, size, option);
      saved = saved || event == ReadingEvent::save_and_load;
    }
    if (!saved) add_event(ReadingEvent::save_and_load, 1, 0);
    if (choices_.chance("read to the end", 85)) add_event(ReadingEvent::next, kWholeDataset, 0);
    return std::move(case_);
  }

 private:
  // Adds a tensor for each field, and gives their names.
  Strings draw_records() {
    const Choices::Scope part(choices_, parts_);
    Dims rows{
        std::array{1, 2, 3, 0, 6, 23, 300}[choices_.weighted("records", {2, 3, 4, 2, 4, 2, 1})]};
    Strings names;
    for (const DrawnField& field : fields_) {
      const Choices::Scope scope(choices_, names.size());
      const Dims dims = with_rows(field.dims, rows[field.domain]);
      std::vector<uint64_t> values;
      if (field.opens == 0) {
        values = draw_values(choices_, field.dtype, element_count(dims),
                             1 + 10 * std::ssize(case_.inputs));
      } else {
        values = choices_.many("length", dims.front(), 2);
        for (uint64_t& length : values) length = (length + 1) % 3;
        rows.push_back(static_cast<int64_t>(std::reduce(values.begin(), values.end())));
      }
      Tensor tensor = Tensor::from_bits(field.dtype, dims, values);
      if (choices_.chance("view", 10)) tensor = draw_layout(choices_, tensor, false);
      names.push_back(field.name + std::string(parts_, '+'));
      case_.inputs.push_back({names.back(), tensor});
    }
    ++parts_;
    return names;
  }

  std::string add_step(std::string op, Attributes attributes, Strings inputs,
                       std::string_view stem) {
    std::string output = formatted("{}_{}", stem, case_.steps.size());
    add_observed_step(case_, {std::move(op), std::move(attributes), std::move(inputs), {output}});
    return output;
  }

  Strings add_step_of_fields(std::string op, Attributes attributes, Strings inputs) {
    Strings outputs;
    for (const DrawnField& field : fields_)
      outputs.push_back(formatted("{}_{}", field.name, case_.steps.size()));
    add_observed_step(case_, {std::move(op), std::move(attributes), std::move(inputs), outputs});
    return outputs;
  }

  Strings with_dataset(Strings first) const {
    first.insert(first.end(), dataset_.begin(), dataset_.end());
    return first;
  }

  void add_event(ReadingEvent event, int64_t size, size_t option) {
    Attributes batch{{"batch_size", size}};
    if (option % 2 == 1) batch.set("enforce_batch_size", int64_t{1});
    switch (event) {
      case ReadingEvent::next:
        add_step_of_fields("ReadNextBatch", batch, with_dataset({cursor_}));
        break;
      case ReadingEvent::random:
        if (order_.empty()) shuffle();
        if (option / 2 == 1) batch.set("loop_over", int64_t{1});
        add_step_of_fields("ReadRandomBatch", batch, with_dataset({cursor_, order_, matrix_}));
        break;
      case ReadingEvent::save_and_load: {
        const std::string blob = add_step("SaveCursor", {}, {cursor_}, "blob");
        const std::string loaded = add_step("LoadCursor", {}, {blob}, "cursor");
        // The source reads on: saving must not have moved it, and it must not move its copy.
        if (option > 0) add_event(ReadingEvent::next, size, 0);
        cursor_ = loaded;
        break;
      }
      case ReadingEvent::offsets: add_step("GetCursorOffset", {}, {cursor_}, "offsets"); break;
      case ReadingEvent::reset: cursor_ = add_step("ResetCursor", {}, {cursor_}, "cursor"); break;
      case ReadingEvent::append: {
        Strings both = dataset_;
        for (const std::string& name : draw_records()) both.push_back(name);
        change_dataset("AtomicAppend", {}, both, option);
        break;
      }
      case ReadingEvent::trim:
        change_dataset("TrimDataset", tree_.over({{"multiple_of", size + 1}}), dataset_, option);
        add_event(ReadingEvent::reset, size, option);
    }
  }

  void change_dataset(std::string op, Attributes attributes, Strings inputs, size_t option) {
    dataset_ = add_step_of_fields(std::move(op), std::move(attributes), std::move(inputs));
    if (option > 0) add_step("CheckDatasetConsistency", tree_, dataset_, "records");
    order_.clear();
  }

  void shuffle() {
    int64_t sort_field = -1;
    for (size_t i = 0; i < fields_.size(); ++i) {
      const DrawnField& field = fields_[i];
      if (field.domain == 0 && field.dtype == DType::int32 && field.dims.size() == 1)
        sort_field = static_cast<int64_t>(i);
    }
    const Attributes options{{"sort_by_field_idx", choices_.chance("sorted", 60) ? sort_field : -1},
                             {"batch_size", choices_.between("shuffled batch", 1, 4)},
                             {"shuffle_size", choices_.between("shuffle size", 1, 3)},
                             {"seed", choices_.between("seed", 0, 255)}};
    order_ = add_step("SortAndShuffle", options, with_dataset({cursor_}), "order");
    matrix_ = add_step("ComputeOffset", {}, with_dataset({cursor_}), "matrix");
  }

  Choices& choices_;
  const Domain& domain_;
  Case case_;
  size_t parts_ = 0;
  std::vector<DrawnField> fields_;
  Strings dataset_;
  Attributes tree_;
  std::string cursor_;
  std::string order_;
  std::string matrix_;
};

}  // namespace

Case draw_reading(Choices& choices, const Domain& domain) {
  return ReadingDrawer(choices, domain).draw();
}

}  // namespace tensorvet
