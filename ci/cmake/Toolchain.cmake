# Language level, warnings, instrumentation, and the search for nvcc.

set(TENSORVET_INSTRUMENT "" CACHE STRING "libfuzzer, coverage, or empty for none")
option(TENSORVET_CUDA "Build the cuda backend if nvcc is found" ON)
option(TENSORVET_TESTS "Build the GoogleTest and RapidCheck tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# The bounds account for each of the reference's own roundings, so none may be fused away.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers;-ffp-contract=off>")

# Flags that guide a fuzzer. They go on the libraries only, not on tests or entry points.
set(TENSORVET_GUIDANCE "")
if(TENSORVET_INSTRUMENT STREQUAL "libfuzzer")
  set(TENSORVET_SANITIZERS -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
  add_compile_options(${TENSORVET_SANITIZERS} -fno-omit-frame-pointer)
  add_link_options(${TENSORVET_SANITIZERS})
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # Stack depth is noise as a signal: kernels run on fibers with stacks of their own.
  set(TENSORVET_GUIDANCE -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth)
elseif(TENSORVET_INSTRUMENT STREQUAL "coverage")
  add_compile_options(-fprofile-instr-generate -fcoverage-mapping)
  add_link_options(-fprofile-instr-generate)
elseif(TENSORVET_INSTRUMENT)
  message(FATAL_ERROR "TENSORVET_INSTRUMENT is '${TENSORVET_INSTRUMENT}', not libfuzzer or coverage")
endif()

set(TENSORVET_HAS_NVCC OFF)
if(TENSORVET_CUDA)
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}" CACHE FILEPATH "")
    # One PTX for all of them, since making it is most of nvcc's time.
    set(CMAKE_CUDA_ARCHITECTURES OFF CACHE STRING "")
    if(NOT CMAKE_CUDA_ARCHITECTURES)
      add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-arch=compute_75;-code=compute_75$<COMMA>sm_80$<COMMA>sm_90>")
    endif()
    set(CMAKE_CUDA_STANDARD 17)
    enable_language(CUDA)
    set(TENSORVET_HAS_NVCC ON)
  endif()
endif()
