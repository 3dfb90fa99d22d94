add_subdirectory(testing)
add_subdirectory(plugin)

tensorvet_library(backends FOLDERS . python USES cuda_host cuda_file testing plugin)
