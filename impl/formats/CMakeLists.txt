find_package(nlohmann_json 3.11 REQUIRED GLOBAL)
# Debian's CMake package for libzip demands its command-line tools too.
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

tensorvet_library(formats USES optim data graph)
target_include_directories(tensorvet_formats SYSTEM PRIVATE
  "${ZIP_INCLUDE_DIR}" "${PROTOZERO_INCLUDE_DIR}")
target_link_libraries(tensorvet_formats PRIVATE nlohmann_json::nlohmann_json "${ZIP_LIBRARY}")

# The JSON header is slow to compile, so the files that need it are built as one.
set_target_properties(tensorvet_formats PROPERTIES UNITY_BUILD_MODE GROUP)
get_target_property(sources tensorvet_formats SOURCES)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP core)
set_source_files_properties(json.cpp safetensors.cpp symbol_reader.cpp symbol_writer.cpp
  PROPERTIES UNITY_GROUP json)
