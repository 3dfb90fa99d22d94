# In the coverage preset libFuzzer only reruns inputs.
set(TENSORVET_ENGINE -fsanitize=fuzzer CACHE STRING "The flag or the library that links the engine")
add_library(tensorvet_libfuzzer INTERFACE)
target_link_libraries(tensorvet_libfuzzer INTERFACE ${TENSORVET_ENGINE})

add_library(tensorvet_afl STATIC afl_bridge.cpp)
set_target_properties(tensorvet_afl PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
target_compile_options(tensorvet_afl PRIVATE -O2 -fno-sanitize=all)
target_link_options(tensorvet_afl INTERFACE ${TENSORVET_AFL_LINK_OPTIONS})
target_link_libraries(tensorvet_afl INTERFACE ${TENSORVET_AFL_RUNTIME})

add_library(tensorvet_own_fuzzer OBJECT main.cpp driver.cpp)
target_link_libraries(tensorvet_own_fuzzer PUBLIC tensorvet_properties tensorvet_fuzzing)

# One program for an engine, linked once. It is every target, by the name that it is run under.
function(tensorvet_fuzz_program name engine folder)
  add_executable(${name} EXCLUDE_FROM_ALL)
  target_link_libraries(${name} PRIVATE tensorvet_own_fuzzer tensorvet_${engine})
  add_custom_command(TARGET ${name} POST_BUILD
    COMMAND "${CMAKE_COMMAND}" "-DPROGRAM=$<TARGET_FILE:${name}>" "-DFOLDER=${folder}"
            -P "${PROJECT_SOURCE_DIR}/ci/cmake/NameFuzzers.cmake"
    VERBATIM)
endfunction()
tensorvet_fuzz_program(tensorvet_fuzz libfuzzer "${PROJECT_BINARY_DIR}/fuzz")
tensorvet_fuzz_program(tensorvet_fuzz_afl afl "${PROJECT_BINARY_DIR}/../afl/fuzz")
add_custom_target(fuzzers DEPENDS tensorvet_fuzz)
add_custom_target(afl_fuzzers DEPENDS tensorvet_fuzz_afl)

# All of a plugin's fuzz target but the plugin and the engine, for tensorvet_add_fuzzer.
tensorvet_archive(tensorvet_fuzzer plugin_main.cpp driver.cpp)

# What ci/bench measures the targets' rates against.
add_executable(tensorvet_empty_target EXCLUDE_FROM_ALL empty.cpp)
target_link_libraries(tensorvet_empty_target PRIVATE tensorvet_libfuzzer)
target_compile_options(tensorvet_empty_target PRIVATE ${TENSORVET_GUIDANCE})
