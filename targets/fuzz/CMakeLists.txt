# One program, linked once. It is every target, by the name that it is run under.
add_executable(tensorvet_fuzz main.cpp)
target_link_libraries(tensorvet_fuzz PRIVATE tensorvet_properties)

# In the coverage preset libFuzzer only reruns inputs.
if(NOT TENSORVET_INSTRUMENT STREQUAL "afl")
  target_link_options(tensorvet_fuzz PRIVATE -fsanitize=fuzzer)
else()
  find_file(AFL_DRIVER libAFLDriver.a PATHS /usr/lib/afl /usr/local/lib/afl REQUIRED)
  find_file(AFL_RUNTIME afl-compiler-rt.o PATHS /usr/lib/afl /usr/local/lib/afl REQUIRED)
  target_link_libraries(tensorvet_fuzz PRIVATE "${AFL_DRIVER}" "${AFL_RUNTIME}")
endif()

add_custom_command(TARGET tensorvet_fuzz POST_BUILD
  COMMAND "${CMAKE_COMMAND}" "-DPROGRAM=$<TARGET_FILE:tensorvet_fuzz>"
          "-DFOLDER=${PROJECT_BINARY_DIR}/fuzz" -P "${PROJECT_SOURCE_DIR}/ci/cmake/NameFuzzers.cmake"
  VERBATIM)
add_custom_target(fuzzers DEPENDS tensorvet_fuzz)
