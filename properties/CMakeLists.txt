tensorvet_library(properties FOLDERS . operators graphs sequences state state/objects state/mxnet parsers USES plugin arrays mxnet_steps search machine)
# Only a program waits for the kernels. The archives for a plugin are built without nvcc.
target_link_libraries(tensorvet_properties INTERFACE tensorvet_backends)
target_include_directories(tensorvet_properties PUBLIC "${PROJECT_SOURCE_DIR}")

# Each needs other folders, and a plugin's fuzzer links only plugin_properties.cpp.
file(GLOB lists CONFIGURE_DEPENDS *.cpp)
set_source_files_properties(${lists} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(TENSORVET_TESTS)
  add_subdirectory(tests)
endif()
