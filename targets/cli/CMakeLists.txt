file(GLOB sources CONFIGURE_DEPENDS *.cpp fuzz/*.cpp inspect/*.cpp)
add_executable(tensorvet ${sources})
target_link_libraries(tensorvet PRIVATE tensorvet_properties tensorvet_reports tensorvet_fuzzing
  tensorvet_models tensorvet_programs CLI11::CLI11)
add_dependencies(tensorvet tensorvet_gpu_worker tensorvet_cudart tensorvet_afl_mutator)

# A built CUDA file finds cuda-host's runtime in the program that loads it.
set_target_properties(tensorvet PROPERTIES LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,tensorvet_runtime")
target_link_options(tensorvet PRIVATE "LINKER:--dynamic-list=${PROJECT_SOURCE_DIR}/impl/gpu/build/exports.list")

target_compile_definitions(tensorvet PRIVATE TENSORVET_VERSION="${PROJECT_VERSION}")
add_executable(tensorvet::command ALIAS tensorvet)
set_target_properties(tensorvet PROPERTIES EXPORT_NAME command)
tensorvet_batch(tensorvet)

# Optimizing the flag parser would take longer than building the whole of the reference.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
