# These files are built twice: here by nvcc, and in cuda_host/ for the CPU. TENSORVET_CUDA_TARGET
# names the namespace that keeps the two apart.
file(GLOB kernels CONFIGURE_DEPENDS *.cu)
set(TENSORVET_CUDA_SOURCES ${kernels} "${CMAKE_CURRENT_SOURCE_DIR}/cuda_device.cpp")
set(TENSORVET_CUDA_SOURCES ${TENSORVET_CUDA_SOURCES} PARENT_SCOPE)

if(TENSORVET_HAS_NVCC)
  tensorvet_library(cuda SOURCES ${TENSORVET_CUDA_SOURCES} gpu.cpp USES device)
  target_compile_definitions(tensorvet_cuda PRIVATE TENSORVET_CUDA_TARGET=cuda)
  target_link_libraries(tensorvet_cuda PRIVATE CUDA::cudart_static)
else()
  tensorvet_library(cuda SOURCES no_toolkit.cpp USES device)
endif()
