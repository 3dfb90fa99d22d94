file(GLOB api CONFIGURE_DEPENDS api/*.cpp)
if(TENSORVET_NVCC)
  include(api/generate.cmake)
  set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated.cpp")
  tensorvet_generate_api("${generated}" ${api})
  set_source_files_properties("${generated}" PROPERTIES
    COMPILE_OPTIONS "-Wno-unused-parameter;-Wno-deprecated-declarations")
endif()

# libbacktrace comes with GCC, in a folder that clang searches for libraries but not for headers.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libbacktrace.a
  OUTPUT_VARIABLE backtrace OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET backtrace PARENT_PATH gcc_folder)

file(GLOB sources CONFIGURE_DEPENDS *.cpp images/*.cpp)
add_library(tensorvet_runtime STATIC ${sources} ${api} ${generated})
tensorvet_batch(tensorvet_runtime)
# Its frames lead back to the caller's line.
target_compile_options(tensorvet_runtime PRIVATE -fno-omit-frame-pointer "-idirafter${gcc_folder}/include")
target_link_libraries(tensorvet_runtime
  PUBLIC tensorvet_machine tensorvet_cuda_headers PRIVATE "${backtrace}" lz4 zstd ${CMAKE_DL_LIBS})

# What `tensorvet run` links a program to, or preloads.
add_library(tensorvet_cudart SHARED preload/embedding.cpp preload/preload.cpp preload/redirect.cpp)
target_link_libraries(tensorvet_cudart PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,tensorvet_runtime>")
target_link_options(tensorvet_cudart PRIVATE LINKER:-Bsymbolic
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/preload/exports.map")
set_target_properties(tensorvet_cudart PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/tensorvet")
