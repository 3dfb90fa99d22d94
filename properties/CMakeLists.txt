tensorvet_library(properties USES backends)
target_include_directories(tensorvet_properties PUBLIC "${PROJECT_SOURCE_DIR}")

# It alone needs the project's own backends, which a program that checks a plugin goes without.
set_source_files_properties(fuzz_targets.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(TENSORVET_TESTS)
  add_subdirectory(tests)
endif()
