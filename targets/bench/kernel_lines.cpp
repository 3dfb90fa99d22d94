// Measures the lines of the project's kernels that fuzzers' inputs reach. Each argument is a folder
// of inputs, within one that has its target's name. Exit status 1 is a missed target.

#include <cstdio>

#include "base/files.hpp"
#include "gpu/runtime/runtime.hpp"
#include "properties/fuzz_targets.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kMaxInputBytes = 1 << 20;
constexpr double kTargetShareOfLines = 0.95;

bool measure_lines(const std::vector<Path>& folders) {
  for (const Path& folder : folders) {
    const FuzzTarget& target = fuzz_target_named(folder.parent_path().filename().string());
    for (const auto& input : std::filesystem::directory_iterator(folder))
      target.run(bytes_of(read_file(input, kMaxInputBytes)));
  }
  gpu::runtime::load_all_modules();
  size_t all = 0;
  size_t run = 0;
  for (const auto& [file, lines] : gpu::runtime::machine().coverage()) {
    if (!Path(file).parent_path().string().ends_with("gpu/kernels")) continue;
    std::puts(formatted("{}: {}", Path(file).filename().string(), coverage_text(lines)).c_str());
    all += lines.size();
    run += lines_that(true, lines).size();
  }
  const double share = static_cast<double>(run) / static_cast<double>(all);
  std::puts(formatted("{} of {} ran: {:.1f}%", run, counted(all, "line"), 100 * share).c_str());
  return share >= kTargetShareOfLines;
}

}  // namespace
}  // namespace tensorvet

int main(int count, char** arguments) {
  try {
    return tensorvet::measure_lines({arguments + 1, arguments + count}) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensorvet_kernel_lines: %s\n", error.what());
    return 2;
  }
}
