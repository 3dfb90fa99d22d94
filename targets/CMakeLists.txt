# In ci/gpu's bundle, the libraries lie beside the programs. The old tag also serves their own needs.
add_library(tensorvet_relocatable INTERFACE)
target_link_options(tensorvet_relocatable INTERFACE "LINKER:--disable-new-dtags,-rpath,$ORIGIN/../lib")

add_subdirectory(bench)
add_subdirectory(cli)
if(TENSORVET_INSTRUMENT)
  add_subdirectory(fuzz)
endif()
