tensorvet_host_kernels(testing_kernels kernels.cu)
target_include_directories(tensorvet_testing_kernels PUBLIC "${PROJECT_SOURCE_DIR}/impl")

tensorvet_library(testing USES mxnet_steps arrays cuda_host testing_kernels)
target_include_directories(tensorvet_testing PRIVATE ../../gpu/runtime/include)

# CUDA's headers define macros that the other files must not meet.
set_source_files_properties(cuda_faults.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
tensorvet_needs_clang(tensorvet_testing)
