# In the coverage preset libFuzzer only reruns inputs.
add_library(tensorvet_engine INTERFACE)
if(NOT TENSORVET_INSTRUMENT STREQUAL "afl")
  target_link_options(tensorvet_engine INTERFACE -fsanitize=fuzzer)
else()
  find_file(AFL_DRIVER libAFLDriver.a PATHS /usr/lib/afl /usr/local/lib/afl REQUIRED)
  find_file(AFL_RUNTIME afl-compiler-rt.o PATHS /usr/lib/afl /usr/local/lib/afl REQUIRED)
  target_link_libraries(tensorvet_engine INTERFACE "${AFL_DRIVER}" "${AFL_RUNTIME}")
endif()

# One program, linked once. It is every target, by the name that it is run under.
add_executable(tensorvet_fuzz main.cpp)
target_link_libraries(tensorvet_fuzz PRIVATE tensorvet_properties tensorvet_engine)
add_custom_command(TARGET tensorvet_fuzz POST_BUILD
  COMMAND "${CMAKE_COMMAND}" "-DPROGRAM=$<TARGET_FILE:tensorvet_fuzz>"
          "-DFOLDER=${PROJECT_BINARY_DIR}/fuzz" -P "${PROJECT_SOURCE_DIR}/ci/cmake/NameFuzzers.cmake"
  VERBATIM)

# All of a plugin's fuzz target but the plugin. ci/cmake/TensorvetFuzzer.cmake imports it.
add_library(tensorvet_plugin_fuzzer OBJECT plugin_main.cpp)
target_link_libraries(tensorvet_plugin_fuzzer PUBLIC tensorvet_properties tensorvet_engine)
target_compile_options(tensorvet_plugin_fuzzer INTERFACE ${TENSORVET_SANITIZERS} ${TENSORVET_GUIDANCE})
target_link_options(tensorvet_plugin_fuzzer INTERFACE ${TENSORVET_SANITIZERS} -fuse-ld=lld)
get_property(libraries GLOBAL PROPERTY TENSORVET_LIBRARIES)
list(REMOVE_ITEM libraries tensorvet_test_kernels tensorvet_models)
export(TARGETS tensorvet_plugin_fuzzer tensorvet_engine tensorvet_cuda_machine ${libraries}
  NAMESPACE ${TENSORVET_INSTRUMENT}:: FILE "${PROJECT_BINARY_DIR}/PluginFuzzer.cmake")

add_custom_target(fuzzers DEPENDS tensorvet_fuzz tensorvet_plugin_fuzzer)

# What ci/bench measures the targets' rates against.
add_executable(tensorvet_empty_target EXCLUDE_FROM_ALL empty.cpp)
target_link_libraries(tensorvet_empty_target PRIVATE tensorvet_engine)
target_compile_options(tensorvet_empty_target PRIVATE ${TENSORVET_GUIDANCE})
