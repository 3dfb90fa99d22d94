# In ci/gpu's bundle, the libraries lie beside the programs. The old tag also serves their own needs.
set(CMAKE_BUILD_RPATH "$ORIGIN/../lib")
add_link_options("LINKER:--disable-new-dtags")

add_subdirectory(bench)
add_subdirectory(cli)
if(TENSORVET_INSTRUMENT)
  add_subdirectory(fuzz)
endif()
