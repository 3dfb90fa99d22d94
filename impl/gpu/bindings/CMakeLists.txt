file(GLOB bindings CONFIGURE_DEPENDS *_bindings.cpp)
tensorvet_library(bindings SOURCES ${bindings} cuda_device.cpp queue.cpp run_update.cpp USES kernels gpu optimizers
  GUIDE_BY COMPARISONS)

# cuda-host's runtime and NVIDIA's define the same names, so no program has both. Without a GPU's
# device, a program takes no_gpu.
tensorvet_library(cuda_host SOURCES host_device.cpp operand_regions.cpp USES bindings runtime)
tensorvet_library(cuda SOURCES gpu.cpp USES bindings)
tensorvet_library(no_gpu SOURCES no_gpu.cpp USES gpu)
