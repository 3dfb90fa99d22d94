tensorvet_library(machine USES arithmetic)
target_compile_options(tensorvet_machine PRIVATE -O2)
