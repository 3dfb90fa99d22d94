add_subdirectory(testing)
add_subdirectory(plugin)

tensorvet_library(backends FOLDERS . python USES testing cuda_host plugin no_gpu)
