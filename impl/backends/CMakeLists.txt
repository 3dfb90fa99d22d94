add_subdirectory(cuda)
add_subdirectory(cuda_host)
add_subdirectory(cuda_file)
add_subdirectory(faulty)
add_subdirectory(plugin)

tensorvet_library(backends SOURCES built_in.cpp python/python_worker.cpp USES harness cuda cuda_host cuda_file faulty plugin)
