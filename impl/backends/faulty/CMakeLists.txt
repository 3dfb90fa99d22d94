tensorvet_host_kernels(faulty_kernels kernels.cu)
target_include_directories(tensorvet_faulty_kernels PUBLIC "${PROJECT_SOURCE_DIR}/impl")

tensorvet_library(faulty USES harness cuda_host faulty_kernels)
target_include_directories(tensorvet_faulty PRIVATE ../cuda_host/include)

# CUDA's headers define macros that the other files must not meet.
set_source_files_properties(cuda_faults.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
tensorvet_needs_clang(tensorvet_faulty)
