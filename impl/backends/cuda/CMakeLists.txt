# The kernels and their bindings are built twice: here by nvcc, and in cuda_host/ for the CPU.
# TENSORVET_CUDA_TARGET names the namespace that keeps the two apart.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp cuda_device.cpp)
set(TENSORVET_CUDA_KERNELS ${kernels} PARENT_SCOPE)
set(TENSORVET_CUDA_BINDINGS ${bindings} PARENT_SCOPE)

tensorvet_library(cuda_common SOURCES devices.cpp USES device)
if(TENSORVET_HAS_NVCC)
  tensorvet_library(cuda SOURCES ${kernels} ${bindings} gpu.cpp USES cuda_common)
  target_compile_definitions(tensorvet_cuda PRIVATE TENSORVET_CUDA_TARGET=cuda)
  target_compile_options(tensorvet_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>")
  target_link_libraries(tensorvet_cuda PRIVATE CUDA::cudart_static)
else()
  tensorvet_library(cuda SOURCES no_toolkit.cpp USES cuda_common)
endif()
