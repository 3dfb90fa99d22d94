tensorvet_library(harness USES device formats)
target_link_libraries(tensorvet_harness PRIVATE nlohmann_json::nlohmann_json)

# The JSON header is slow to compile, so the files that need it are built as one.
set_target_properties(tensorvet_harness PROPERTIES UNITY_BUILD_MODE GROUP)
get_target_property(sources tensorvet_harness SOURCES)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP core)
set_source_files_properties(case_file_reader.cpp case_file_writer.cpp finding_json.cpp fuzz_protocol.cpp
  PROPERTIES UNITY_GROUP json)
