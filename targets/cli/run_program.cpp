#include "gpu/programs/program_run.hpp"
#include "targets/cli/prepare.hpp"
#include "targets/cli/run.hpp"

namespace tensorvet::cli {

ExitStatus run_whole_program(const RunCommandOptions& options) {
  Run run(options.run, options.program);
  return run.perform([&] {
    catch_interrupts();
    return run.finish(run_program(
        {{options.program, settings_of(options.run)},
         options.arguments,
         parse_seed(options.seed),
         options.run.strict,
         options.run.python.empty() && options.program.ends_with(".py") ? python_for("adapter")
                                                                        : options.run.python,
         options.run.limits},
        install_wheel));
  });
}

}  // namespace tensorvet::cli
