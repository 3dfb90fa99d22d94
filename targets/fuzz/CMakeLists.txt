# In the coverage preset libFuzzer only reruns inputs.
add_library(tensorvet_libfuzzer INTERFACE)
target_link_options(tensorvet_libfuzzer INTERFACE -fsanitize=fuzzer)

# afl-clang-fast is tied to an older clang, so only AFL++'s runtime and driver are used.
set(TENSORVET_AFL_DIR /usr/lib/afl CACHE PATH "Holds libAFLDriver.a and afl-compiler-rt.o")
add_library(tensorvet_afl STATIC afl_bridge.cpp)
target_compile_options(tensorvet_afl PRIVATE -O2 -fno-sanitize=all)
target_link_options(tensorvet_afl INTERFACE "LINKER:--wrap=LLVMFuzzerTestOneInput"
  "LINKER:--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort"
  "LINKER:--undefined=__wrap_LLVMFuzzerTestOneInput")
target_link_libraries(tensorvet_afl INTERFACE
  "${TENSORVET_AFL_DIR}/libAFLDriver.a" "${TENSORVET_AFL_DIR}/afl-compiler-rt.o")

add_library(tensorvet_own_fuzzer OBJECT main.cpp)
target_link_libraries(tensorvet_own_fuzzer PUBLIC tensorvet_properties)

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

# All of a plugin's fuzz target but the plugin and the engine. ci/cmake/TensorvetFuzzer.cmake imports it.
add_library(tensorvet_plugin_fuzzer OBJECT plugin_main.cpp)
target_link_libraries(tensorvet_plugin_fuzzer PUBLIC tensorvet_properties)
target_compile_options(tensorvet_plugin_fuzzer INTERFACE ${TENSORVET_SANITIZERS} ${TENSORVET_GUIDANCE})
target_link_options(tensorvet_plugin_fuzzer INTERFACE ${TENSORVET_SANITIZERS} -fuse-ld=lld)
get_property(libraries GLOBAL PROPERTY TENSORVET_LIBRARIES)
list(REMOVE_ITEM libraries tensorvet_test_kernels tensorvet_models)
export(TARGETS tensorvet_plugin_fuzzer tensorvet_libfuzzer tensorvet_afl tensorvet_cuda_machine ${libraries}
  NAMESPACE instrumented:: FILE "${PROJECT_BINARY_DIR}/PluginFuzzer.cmake")

add_custom_target(fuzzers DEPENDS tensorvet_fuzz tensorvet_plugin_fuzzer)
add_custom_target(afl_fuzzers DEPENDS tensorvet_fuzz_afl tensorvet_plugin_fuzzer)

# What ci/bench measures the targets' rates against.
add_executable(tensorvet_empty_target EXCLUDE_FROM_ALL empty.cpp)
target_link_libraries(tensorvet_empty_target PRIVATE tensorvet_libfuzzer)
target_compile_options(tensorvet_empty_target PRIVATE ${TENSORVET_GUIDANCE})
