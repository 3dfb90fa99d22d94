# Where the command finds its files: as links in the build tree, and as copies once installed.
#
#   bin/tensorvet
#   share/tensorvet/{python,gpu,corpus}
#   lib/tensorvet/{worker,libtensorvet_cudart.so,afl_mutator.so,worker_libfuzzer,worker_afl}
#   lib/tensorvet/{libfuzzer,afl}/TARGET

set(backends "${PROJECT_SOURCE_DIR}/impl/backends")
set(gpu "${PROJECT_SOURCE_DIR}/impl/gpu")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/tensorvet" "${PROJECT_BINARY_DIR}/lib/tensorvet")
foreach(folder "${backends}/python" "${gpu}" "${PROJECT_SOURCE_DIR}/corpus")
  cmake_path(GET folder FILENAME name)
  file(CREATE_LINK "${folder}" "${PROJECT_BINARY_DIR}/share/tensorvet/${name}" SYMBOLIC)
endforeach()

# The fuzz targets need other flags for every file, and so a build tree of their own.
set(TENSORVET_ASAN_TREE "" CACHE PATH "A build of the asan preset to take the fuzz targets from")
if(TENSORVET_FUZZERS)
  set(asan_tree "${TENSORVET_ASAN_TREE}")
  if(NOT asan_tree)
    set(asan_tree "${PROJECT_BINARY_DIR}/instrumented/asan")
    # The fuzz targets need clang, whatever builds the rest.
    if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
      set(TENSORVET_CLANG "${CMAKE_CXX_COMPILER}")
    else()
      find_program(TENSORVET_CLANG clang++-19 REQUIRED)
    endif()
    set(wanted tensorvet_fuzzer tensorvet_afl)
    if(PROJECT_IS_TOP_LEVEL)
      list(APPEND wanted fuzzers)
      if(EXISTS "${TENSORVET_AFL_DIR}/libAFLDriver.a")
        list(APPEND wanted afl_fuzzers)
        set_target_properties(tensorvet_worker_afl PROPERTIES EXCLUDE_FROM_ALL OFF)
      endif()
      if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
        set_target_properties(tensorvet_worker_libfuzzer PROPERTIES EXCLUDE_FROM_ALL OFF)
      endif()
    endif()
    cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
    include(ExternalProject)
    ExternalProject_Add(tensorvet_instrumented
      SOURCE_DIR "${PROJECT_SOURCE_DIR}" BINARY_DIR "${asan_tree}"
      CMAKE_ARGS -DTENSORVET_INSTRUMENT=libfuzzer "-DTENSORVET_NVCC=${TENSORVET_NVCC}" -DTENSORVET_FUZZERS=OFF
        -DCMAKE_BUILD_TYPE=Release "-DTENSORVET_AFL_DIR=${TENSORVET_AFL_DIR}" "-DCMAKE_CXX_COMPILER=${TENSORVET_CLANG}"
        "-DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}" -DCMAKE_CXX_FLAGS=
        "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -gline-tables-only -DNDEBUG" -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld
      BUILD_COMMAND "${CMAKE_COMMAND}" --build . --parallel ${cores} --target ${wanted}
      BUILD_BYPRODUCTS "${asan_tree}/lib/libtensorvet_fuzzer.a" "${asan_tree}/lib/libtensorvet_afl.a"
      BUILD_ALWAYS ON USES_TERMINAL_BUILD ON INSTALL_COMMAND "")
    if(NOT PROJECT_IS_TOP_LEVEL)
      set_target_properties(tensorvet_instrumented PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
  endif()
  cmake_path(REPLACE_FILENAME asan_tree afl OUTPUT_VARIABLE afl_tree)
  file(CREATE_LINK "${asan_tree}/fuzz" "${PROJECT_BINARY_DIR}/lib/tensorvet/libfuzzer" SYMBOLIC)
  file(CREATE_LINK "${afl_tree}/fuzz" "${PROJECT_BINARY_DIR}/lib/tensorvet/afl" SYMBOLIC)
  set_property(GLOBAL PROPERTY TENSORVET_ARCHIVES "${asan_tree}/lib")
endif()
include("${CMAKE_CURRENT_LIST_DIR}/TensorvetFuzzer.cmake")

if(PROJECT_IS_TOP_LEVEL)
  include("${CMAKE_CURRENT_LIST_DIR}/Install.cmake")
else()
  # An outer project builds only what it links.
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
endif()
