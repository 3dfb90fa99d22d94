// kernel_users SUBJECT KERNEL...
//
// Runs an operator's cases, or a property's, on the project's kernels. Prints those of the named
// kernels that it launched.

#include <cstdio>
#include <set>

#include "backends/built_in.hpp"
#include "ops/core/registry.hpp"
#include "properties/registry.hpp"
#include "search/plan.hpp"

namespace tensorvet {
namespace {

constexpr size_t kLargeCases = 5;

void print_uses(const std::string& subject, const Strings& kernels) {
  const std::unique_ptr<Backend> backend = find_built_in_backend(kCudaHostBackend)->make();
  const Properties properties = all_properties();
  const Selection selection = find_operator(subject) != nullptr
                                  ? Selection{{subject}, {"operator_values", "operator_layouts"}}
                                  : Selection{{}, {subject}};
  const Plan plan(select_tasks(properties, backend->capabilities(), selection), 0);
  std::set<uint32_t> places;
  size_t large = 0;
  for (uint64_t index = 0; index < plan.default_cases(); ++index) {
    if (plan.sits_out(index) || (plan.is_large(index) && ++large > kLargeCases)) continue;
    const Case the_case = plan.generate(index);
    if (backend->why_unsupported(the_case)) continue;
    for (const Feedback::Visit& visit : backend->run_for_feedback(the_case).feedback.visits)
      places.insert(visit.place);
  }
  for (const std::string& kernel : kernels) {
    // That of its first block.
    if (places.contains(stable_hash(kernel) % Feedback::kPlaces)) std::puts(kernel.c_str());
  }
}

}  // namespace
}  // namespace tensorvet

int main(int count, char** arguments) {
  try {
    if (count > 1) tensorvet::print_uses(arguments[1], {arguments + 2, arguments + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensorvet_kernel_users: %s\n", error.what());
    return 2;
  }
}
