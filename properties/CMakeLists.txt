tensorvet_library(properties USES backends)
target_include_directories(tensorvet_properties PUBLIC "${PROJECT_SOURCE_DIR}")

if(TENSORVET_TESTS)
  add_subdirectory(tests)
endif()
