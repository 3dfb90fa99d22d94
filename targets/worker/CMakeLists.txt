add_executable(tensorvet_gpu_worker main.cpp)
target_link_libraries(tensorvet_gpu_worker PRIVATE tensorvet_plugin tensorvet_cuda_file tensorvet_cuda tensorvet_arrays tensorvet_mxnet_steps
  tensorvet_nvidia_runtime)
set_target_properties(tensorvet_gpu_worker PROPERTIES OUTPUT_NAME worker BUILD_RPATH "$ORIGIN/.."
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/tensorvet")
