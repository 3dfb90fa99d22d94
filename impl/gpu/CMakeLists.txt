tensorvet_library(gpu SOURCES devices.cpp USES runner)

# The kernels and their bindings are built twice: by nvcc, and for the imitated device.
# TENSORVET_CUDA_TARGET names the namespace that keeps the two apart.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp)
list(FILTER bindings EXCLUDE REGEX "/(gpu|host_device|no_toolkit).cpp$")

# In a folder of its own, since there the kernels' language is CUDA and here C++.
add_subdirectory(kernels)
add_subdirectory(build)

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED CONFIG GLOBAL COMPONENTS context)

# libbacktrace comes with GCC, in a folder that clang searches for libraries but not for headers.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libbacktrace.a
  OUTPUT_VARIABLE backtrace OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET backtrace PARENT_PATH gcc_folder)

# The imitated device. It guides no fuzzer: its paths say nothing of a kernel's.
file(GLOB machine CONFIGURE_DEPENDS machine/*.cpp runtime/*.cpp)
add_library(tensorvet_cuda_machine STATIC ${machine})
tensorvet_batch(tensorvet_cuda_machine)
target_include_directories(tensorvet_cuda_machine PRIVATE runtime/include)
target_link_libraries(tensorvet_cuda_machine PUBLIC tensorvet_runner PRIVATE Boost::context backtrace)
target_compile_options(tensorvet_cuda_machine PRIVATE -O2 "-idirafter${gcc_folder}/include")
target_link_options(tensorvet_cuda_machine INTERFACE "@${CMAKE_CURRENT_SOURCE_DIR}/runtime/link.flags"
  "LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/runtime/shared.ld")

# tensorvet_host_kernels(NAME file...)
#
# Builds CUDA sources for that device. Their locals must stay on the fiber's own stack, which is how
# the monitor knows them. Coverage counters must be atomic, or the threads would race on them.
function(tensorvet_host_kernels name)
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/runtime")
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX OBJECT_DEPENDS "${here}/instrument.flags")
  tensorvet_library(${name} SOURCES ${ARGN} USES cuda_machine)
  target_include_directories(tensorvet_${name} PRIVATE "${here}/include")
  target_compile_options(tensorvet_${name} PRIVATE "@${here}/instrument.flags"
    -fsanitize-address-use-after-return=never -fno-sanitize=null -fprofile-update=atomic
    -Wno-unused-command-line-argument -Wno-pass-failed)
  tensorvet_needs_clang(tensorvet_${name})
endfunction()

tensorvet_host_kernels(cuda_host_kernels ${kernels})
tensorvet_library(cuda_host SOURCES bindings/host_device.cpp ${bindings} USES cuda_host_kernels gpu optimizers)
target_include_directories(tensorvet_cuda_host PRIVATE runtime/include)
foreach(library tensorvet_cuda_host_kernels tensorvet_cuda_host)
  target_compile_definitions(${library} PRIVATE TENSORVET_CUDA_TARGET=cuda_host)
endforeach()
tensorvet_needs_clang(tensorvet_cuda_machine tensorvet_cuda_host)
