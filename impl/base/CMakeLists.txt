tensorvet_library(base)
target_link_libraries(tensorvet_base PUBLIC Threads::Threads nlohmann_json::nlohmann_json)
target_include_directories(tensorvet_base PUBLIC "${PROJECT_SOURCE_DIR}/impl")
target_include_directories(tensorvet_base SYSTEM PUBLIC
  "$<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>")
set_source_files_properties(json.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(text.cpp PROPERTIES
  COMPILE_DEFINITIONS FMT_HEADER_ONLY SKIP_UNITY_BUILD_INCLUSION ON)
tensorvet_parsers(json.cpp)
