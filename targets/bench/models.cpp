// The project's side of models.py.
//
//   run DEVICE FOLDER...   for each, binds symbol.json to in.params and runs it. It leaves
//                          ours.json and ours.params, or refusal.txt.
//   memory SYMBOL SIDE     for an image of that side: planned bytes, unplanned bytes, seconds
//   chain NODES            the seconds to load, infer and bind a chain

#include <cstdio>

#include "backends/built_in.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/random.hpp"
#include "state/arrays/array_file.hpp"
#include "state/arrays/formats/mxnet_arrays.hpp"
#include "state/mxnet/executor_steps.hpp"
#include "state/mxnet/formats/symbol_json.hpp"

namespace tensorvet {
namespace {

Symbol load_symbol_file(const Path& path) {
  return read_symbol_json(read_file(path, kMaxSymbolFileBytes)).symbol;
}

template <class Work>
double seconds_for(Work work) {
  const Clock::time_point start = Clock::now();
  work();
  return seconds_since(start);
}

// The arrays are called arg:NAME, aux:NAME and head:POSITION. With a head it trains.
void run_model(Device& device, const Path& folder) {
  const Symbol symbol = load_symbol_file(folder / "symbol.json");
  write_file(folder / "ours.json", write_symbol_json(symbol));
  FileReader reader(folder / "in.params");
  const ArrayList list = read_arrays(reader);
  NamedArrays given;
  for (size_t i = 0; i < list.arrays.size(); ++i)
    given.emplace(list.labels.names.at(i), list.arrays[i]);
  const NamedArrays heads = with_prefix(given, "head:");
  KnownTypes known;
  for (const auto& [name, array] : with_prefix(given, "arg:")) {
    known.shapes.emplace(name, Shape(dense_form(array).dims()));
    known.dtypes.emplace(name, dense_form(array).dtype());
  }
  Executor executor = Executor::simple_bind(
      symbol, known, {{&device}, heads.empty() ? GradientRequest::null : GradientRequest::write});
  executor.copy_params_from(with_prefix(given, "arg:"), with_prefix(given, "aux:"));

  ArrayList results;
  const auto keep = [&](std::string name, const DeviceArray& array) {
    results.labels.names.push_back(std::move(name));
    results.arrays.emplace_back(array.read_dense());
  };
  std::vector<Array> in_order;
  for (const DeviceArray& output : executor.forward(!heads.empty())) {
    const std::string position = std::to_string(results.arrays.size());
    keep("out:" + position, output);
    if (!heads.empty()) in_order.push_back(heads.at(position));
  }
  if (!heads.empty()) executor.backward(in_order);
  for (const auto& [name, array] : executor.aux_dict()) keep("aux:" + name, array);
  for (const auto& [name, gradient] : executor.grad_dict()) {
    if (gradient) keep("grad:" + name, *gradient);
  }
  write_file(folder / "ours.params", [&](ByteSink& out) { write_mxnet_arrays(out, results); });
}

void run_models(const std::string& backend, std::span<const std::string> folders) {
  const BuiltInBackend* built_in = find_built_in_backend(backend);
  if (built_in == nullptr || built_in->make_device == nullptr) fail("unknown device '{}'", backend);
  const std::unique_ptr<Device> device = built_in->make_device();
  for (const Path folder : folders) {
    try {
      run_model(*device, folder);
    } catch (const Error& error) {
      write_file(folder / "refusal.txt", error.what());
    }
  }
}

void measure_memory(const Symbol& symbol, int64_t side) {
  const auto bound = [&](bool is_planned) {
    return Executor::simple_bind(symbol, {{{"data", Shape({1, 3, side, side})}}},
                                 {.grad_req = GradientRequest::null, .plans_memory = is_planned});
  };
  Executor planned = bound(true);
  Random random(0);
  for (const BoundArray& each : planned.arrays()) {
    std::vector<double> values(each.array.on_device().size());
    for (double& value : values) value = static_cast<double>(random.upto(2000)) / 1e4 - 0.1;
    each.array.write(Tensor::from_reals(each.array.dtype(), each.array.dims(), values));
  }
  const double seconds = seconds_for([&] { planned.forward(); });
  std::puts(formatted("{} {} {}", planned.planned_bytes(), bound(false).planned_bytes(), seconds)
                .c_str());
}

void measure_chain(int nodes) {
  Symbol chain = Symbol::variable("data");
  for (int i = 0; i < nodes; ++i) chain = Symbol::apply("tanh", formatted("n{}", i), {chain});
  const std::string text = write_symbol_json(chain);
  std::printf("%f\n", seconds_for([&] {
                Executor::simple_bind(read_symbol_json(text).symbol, {{{"data", Shape({2, 3})}}});
              }));
}

}  // namespace
}  // namespace tensorvet

int main(int count, char** words) {
  try {
    const tensorvet::Strings arguments(words + 1, words + count);
    if (arguments.at(0) == "run") {
      tensorvet::run_models(arguments.at(1), std::span(arguments).subspan(2));
    } else if (arguments[0] == "memory") {
      tensorvet::measure_memory(tensorvet::load_symbol_file(arguments.at(1)),
                                std::stoi(arguments.at(2)));
    } else {
      tensorvet::measure_chain(std::stoi(arguments.at(1)));
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensorvet_model_bench: %s\n", error.what());
    return 2;
  }
}
