#include <cmath>

#include "formats/mxnet_arrays.hpp"
#include "harness/json.hpp"
#include "targets/cli/commands.hpp"
#include "targets/cli/console.hpp"

namespace tensorvet::cli {
namespace {

constexpr int kInspectFormat = 1;

// JSON has no numbers for these, so they are spelt as in a case file.
Json sum_json(double sum) {
  if (std::isfinite(sum)) return sum;
  return std::isnan(sum) ? "nan" : sum > 0 ? "inf" : "-inf";
}

void print_as_json(const ArrayList& list) {
  std::string text = formatted(R"({{"format": {}, "arrays": [)", kInspectFormat);
  for (size_t i = 0; i < list.arrays.size(); ++i) {
    const std::optional<Tensor>& array = list.arrays[i];
    const Json entry{{"name", list.names.empty() ? Json() : Json(list.names[i])},
                     {"dtype", array ? Json(name_of(array->dtype())) : Json()},
                     {"shape", array ? Json(array->dims()) : Json()},
                     {"storage", array ? "dense" : "none"},
                     {"sum", array ? sum_json(sum_of_elements(*array)) : Json()}};
    text += (i == 0 ? "\n  " : ",\n  ") + json_text(entry);
  }
  print(text + "\n]}\n");
}

void print_as_table(const ArrayList& list) {
  std::vector<Strings> rows{{"name", "dtype", "shape", "storage", "sum"}};
  uint64_t elements = 0;
  for (size_t i = 0; i < list.arrays.size(); ++i) {
    const std::string name = list.names.empty() ? formatted("#{}", i) : list.names[i];
    if (const std::optional<Tensor>& array = list.arrays[i]) {
      rows.push_back({name, std::string(name_of(array->dtype())), bracketed(array->dims()), "dense",
                      formatted("{:.9g}", sum_of_elements(*array))});
      elements += array->size();
    } else {
      rows.push_back({name, "", "", "none", ""});
    }
  }
  print(formatted("{}{}, {}\n", table(rows, "llllr"), counted(list.arrays.size(), "array"),
                  counted(elements, "element")));
}

}  // namespace

ExitStatus inspect(const Path& file, bool as_json) {
  FileReader reader(file);
  const ArrayList list = at_place(file.string(), [&] { return read_mxnet_arrays(reader); });
  if (as_json) {
    print_as_json(list);
  } else {
    print_as_table(list);
  }
  return kNothingFound;
}

}  // namespace tensorvet::cli
