# A bundle for another machine has its libraries in lib/: beside bin/ in ci/gpu's, and beside the
# programs in ClusterFuzzLite's. The old tag also serves the libraries' own needs.
set(CMAKE_BUILD_RPATH "$ORIGIN/../lib")
if(TENSORVET_INSTRUMENT STREQUAL "external")
  set(CMAKE_BUILD_RPATH "$ORIGIN/lib")
endif()
set_target_properties(tensorvet_cudart PROPERTIES BUILD_RPATH "$ORIGIN/..")
add_link_options("LINKER:--disable-new-dtags")

add_subdirectory(fuzz)
if(NOT TENSORVET_INSTRUMENT STREQUAL "external")
  add_subdirectory(bench)
  add_subdirectory(cli)
  add_subdirectory(library)
  add_subdirectory(worker)
endif()
