# find_package(tensorvet) gives tensorvet::plugin, tensorvet::tensorvet, tensorvet::command and
# tensorvet_add_fuzzer.

include("${CMAKE_CURRENT_LIST_DIR}/tensorvetTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/TensorvetFuzzer.cmake")

if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/../../tensorvet/libtensorvet_fuzzer.a")
  set_property(GLOBAL PROPERTY TENSORVET_ARCHIVES "${CMAKE_CURRENT_LIST_DIR}/../../tensorvet")
endif()
