# In the coverage preset libFuzzer only reruns inputs.
set(TENSORVET_ENGINE -fsanitize=fuzzer CACHE STRING "The flag or the library that links the engine")
add_library(tensorvet_libfuzzer INTERFACE)
target_link_libraries(tensorvet_libfuzzer INTERFACE ${TENSORVET_ENGINE})

add_library(tensorvet_afl STATIC EXCLUDE_FROM_ALL afl_bridge.cpp)
set_target_properties(tensorvet_afl PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
target_link_options(tensorvet_afl INTERFACE ${TENSORVET_AFL_LINK_OPTIONS})
target_link_libraries(tensorvet_afl INTERFACE ${TENSORVET_AFL_RUNTIME})

# afl-fuzz loads it, and has no sanitizer's runtime.
add_library(tensorvet_afl_mutator MODULE afl_mutator.cpp)
set_target_properties(tensorvet_afl_mutator PROPERTIES PREFIX "" OUTPUT_NAME afl_mutator LINK_OPTIONS ""
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/tensorvet")

foreach(target tensorvet_afl tensorvet_afl_mutator)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/impl")
  set_target_properties(${target} PROPERTIES COMPILE_OPTIONS -O2)
endforeach()

add_library(tensorvet_driver OBJECT EXCLUDE_FROM_ALL driver.cpp counters.cpp sanitizers.cpp)
tensorvet_batch(tensorvet_driver)
target_link_libraries(tensorvet_driver PUBLIC tensorvet_properties tensorvet_fuzzing)
target_link_options(tensorvet_driver INTERFACE ${TENSORVET_FEEDBACK_LINK_OPTIONS})

# tensorvet_fuzz_programs(NAME SOURCE LIBRARY...) makes tensorvet_NAME_libfuzzer and
# tensorvet_NAME_afl of the same objects.
function(tensorvet_fuzz_programs name source)
  add_library(tensorvet_${name}_main OBJECT EXCLUDE_FROM_ALL ${source})
  target_link_libraries(tensorvet_${name}_main PUBLIC tensorvet_properties)
  foreach(engine libfuzzer afl)
    add_executable(tensorvet_${name}_${engine} EXCLUDE_FROM_ALL)
    target_link_libraries(tensorvet_${name}_${engine} PRIVATE tensorvet_${name}_main ${ARGN} tensorvet_${engine})
  endforeach()
endfunction()

tensorvet_fuzz_programs(worker worker_main.cpp tensorvet_driver)
foreach(engine libfuzzer afl)
  set_target_properties(tensorvet_worker_${engine} PROPERTIES OUTPUT_NAME worker_${engine}
    BUILD_RPATH "$ORIGIN/.." RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/tensorvet")
endforeach()

# All that the wheel holds. It can fuzz a user's file wherever the compiler has libFuzzer.
add_custom_target(tensorvet_wheel)
add_dependencies(tensorvet_wheel tensorvet)
if(SKBUILD)
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_LINK_OPTIONS ${TENSORVET_ENGINE})
  check_cxx_source_compiles([[extern "C" int LLVMFuzzerTestOneInput() { return 0; }]] TENSORVET_HAS_LIBFUZZER)
  if(TENSORVET_HAS_LIBFUZZER)
    add_dependencies(tensorvet_wheel tensorvet_worker_libfuzzer)
  endif()
endif()

if(TENSORVET_INSTRUMENT)
  add_subdirectory(own)
endif()
