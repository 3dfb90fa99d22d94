# cuda-host: CUDA's runtime, over a machine that executes PTX.
add_subdirectory(ptx)
add_subdirectory(arithmetic)
add_subdirectory(machine)
add_subdirectory(runtime)

# These also go into the library that `tensorvet run` preloads.
set_target_properties(tensorvet_base tensorvet_ptx tensorvet_arithmetic tensorvet_machine tensorvet_runtime
  PROPERTIES POSITION_INDEPENDENT_CODE ON)

tensorvet_library(gpu SOURCES devices.cpp USES runner)
add_subdirectory(kernels)
add_subdirectory(bindings)
add_subdirectory(build)
add_subdirectory(programs)
