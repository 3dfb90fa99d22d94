# For a user's project:
#
#   tensorvet_add_fuzzer(NAME SOURCES file... [LIBRARIES target...] [ENGINES libfuzzer afl])
#
# Makes NAME_libfuzzer and NAME_afl: the plugin in SOURCES, under ASan, UBSan and coverage, driven by
# tensorvet's generators and judged by its properties. LIBRARIES are linked as they are. Without ENGINES,
# NAME_afl is made only where AFL++ is installed.
#
# The global property TENSORVET_ARCHIVES names the folder of the instrumented libraries.

include_guard(GLOBAL)

function(tensorvet_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;ENGINES")
  if(NOT arg_SOURCES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: tensorvet_add_fuzzer(NAME SOURCES file... [LIBRARIES target...] [ENGINES engine...])")
  endif()
  # The sanitizers' runtime must be the one that tensorvet's libraries were built for.
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT CMAKE_CXX_COMPILER_VERSION MATCHES "^19\\."
     OR (CMAKE_C_COMPILER_ID AND NOT CMAKE_C_COMPILER_ID STREQUAL "Clang"))
    message(FATAL_ERROR "tensorvet_add_fuzzer needs a project that enables CXX, built with clang 19. "
      "Configure it anew: CC=clang-19 CXX=clang++-19 cmake --fresh ...")
  endif()
  get_property(archives GLOBAL PROPERTY TENSORVET_ARCHIVES)
  if(NOT archives)
    message(FATAL_ERROR "tensorvet_add_fuzzer: this tensorvet was built with TENSORVET_FUZZERS=OFF")
  endif()
  include("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Instrument.cmake")
  find_library(ZIP_LIBRARY zip REQUIRED)
  if(NOT arg_ENGINES)
    set(arg_ENGINES libfuzzer)
    if(EXISTS "${TENSORVET_AFL_DIR}/libAFLDriver.a")
      list(APPEND arg_ENGINES afl)
    endif()
  endif()

  foreach(engine IN LISTS arg_ENGINES)
    set(target ${name}_${engine})
    add_executable(${target} ${arg_SOURCES})
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
    target_compile_options(${target} PRIVATE -g ${TENSORVET_SANITIZERS} ${TENSORVET_FUZZER_GUIDANCE})
    target_link_options(${target} PRIVATE ${TENSORVET_SANITIZERS} ${TENSORVET_PLUGIN_LINK_OPTIONS} -fuse-ld=lld)
    target_link_libraries(${target} PRIVATE tensorvet::plugin ${arg_LIBRARIES}
      "${archives}/libtensorvet_fuzzer.a" "${ZIP_LIBRARY}")
    if(engine STREQUAL "libfuzzer")
      target_link_options(${target} PRIVATE -fsanitize=fuzzer)
    elseif(engine STREQUAL "afl")
      target_link_options(${target} PRIVATE ${TENSORVET_AFL_LINK_OPTIONS})
      target_link_libraries(${target} PRIVATE "${archives}/libtensorvet_afl.a" ${TENSORVET_AFL_RUNTIME})
    else()
      message(FATAL_ERROR "tensorvet_add_fuzzer: the engines are libfuzzer and afl, not '${engine}'")
    endif()
    if(TARGET tensorvet_instrumented)
      add_dependencies(${target} tensorvet_instrumented)
    endif()
  endforeach()
endfunction()
