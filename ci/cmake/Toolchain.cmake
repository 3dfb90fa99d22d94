# Language level, warnings and instrumentation.

set(TENSORVET_INSTRUMENT "" CACHE STRING "libfuzzer, coverage, external for the caller's own flags, or empty")
set(TENSORVET_BATCH_SIZE 25 CACHE STRING "Sources compiled as one. More make a whole build faster, and an edit slower")
option(TENSORVET_FUZZERS "Build the fuzz targets too, in a tree of their own" ON)
option(TENSORVET_TESTS "Build the GoogleTest and RapidCheck tests" OFF)

# The reference is far too slow without optimization.
if(NOT CMAKE_BUILD_TYPE AND NOT TENSORVET_INSTRUMENT STREQUAL "external")
  add_compile_options(-O2)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# The bounds account for each of the reference's own roundings, so none may be fused away.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers;-ffp-contract=off>")

# g++ lacks clang's nodebug, and takes every copy of an empty std::optional for a read of its value.
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-attributes;-Wno-maybe-uninitialized>")

include("${CMAKE_CURRENT_LIST_DIR}/Instrument.cmake")
if(TENSORVET_INSTRUMENT STREQUAL "libfuzzer")
  # In sections of their own, so that a parser's target is linked with no other code's counters.
  add_compile_options(${TENSORVET_SANITIZERS} -fno-omit-frame-pointer -ffunction-sections -fdata-sections)
  add_link_options(${TENSORVET_SANITIZERS})
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  set(TENSORVET_GUIDE_BY_COMPARISONS ${TENSORVET_FUZZER_GUIDANCE})
  set(TENSORVET_GUIDE_BY_EDGES ${TENSORVET_FUZZER_GUIDANCE} -fno-sanitize-coverage=trace-cmp)
elseif(TENSORVET_INSTRUMENT STREQUAL "external")
  add_compile_options(-fno-sanitize-coverage=stack-depth,trace-cmp -ffunction-sections -fdata-sections)
  set(TENSORVET_GUIDE_BY_COMPARISONS -fsanitize-coverage=trace-cmp)
elseif(TENSORVET_INSTRUMENT STREQUAL "coverage")
  add_compile_options(-fprofile-instr-generate -fcoverage-mapping)
  add_link_options(-fprofile-instr-generate)
elseif(TENSORVET_INSTRUMENT)
  message(FATAL_ERROR "TENSORVET_INSTRUMENT is '${TENSORVET_INSTRUMENT}', not libfuzzer, coverage or external")
endif()
