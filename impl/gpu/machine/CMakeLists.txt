# Its own paths say nothing of a kernel's, so it guides no fuzzer: a kernel's basic blocks do.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tensorvet_machine STATIC ${sources})
tensorvet_batch(tensorvet_machine)
target_link_libraries(tensorvet_machine PUBLIC tensorvet_arithmetic)
target_compile_options(tensorvet_machine PRIVATE -O2)
