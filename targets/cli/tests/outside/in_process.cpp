// Checks the linked plugin, or replays the cases that its argument names.

#include <cstdio>
#include <tensorvet.hpp>

int main(int count, char** arguments) {
  tensorvet::PluginOptions options;
  options.cases = 600;
  options.out = "in-process";
  const tensorvet::Summary summary =
      count > 1 ? tensorvet::replay_on_plugin(tensorvet_register, arguments[1], options)
                : tensorvet::check_plugin(tensorvet_register, options);
  std::fputs(summary.text.c_str(), stdout);
  return summary.is_clean ? 0 : 1;
}
