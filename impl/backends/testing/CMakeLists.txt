tensorvet_kernels(testing_kernels kernels.cu)
tensorvet_library(testing USES mxnet_steps arrays testing_kernels cuda_host GUIDE_BY COMPARISONS)

# CUDA's headers define macros that the other files must not meet.
set_source_files_properties(cuda_faults.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
