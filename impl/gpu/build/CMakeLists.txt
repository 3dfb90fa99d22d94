tensorvet_library(cuda_file USES gpu)
target_include_directories(tensorvet_cuda_file PRIVATE include ../runtime/include)
target_link_libraries(tensorvet_cuda_file PRIVATE ${CMAKE_DL_LIBS})
cmake_path(GET TENSORVET_CLANG FILENAME compiler)
target_compile_definitions(tensorvet_cuda_file PRIVATE TENSORVET_HOST_COMPILER="${compiler}")

# A built file finds the imitated device in the program that loads it.
target_link_options(tensorvet_cuda_file INTERFACE "LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/exports.list")

# cuda_host/language.h defines macros that the other files must not meet.
set_source_files_properties(rewrite.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
