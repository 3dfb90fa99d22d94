tensorvet_library(cuda_file USES gpu)
target_include_directories(tensorvet_cuda_file PRIVATE include)
target_link_libraries(tensorvet_cuda_file PRIVATE ${CMAKE_DL_LIBS})
