# For a user's project:
#
#   tensorvet_add_fuzzer(NAME SOURCES file... [LIBRARIES target...] [ENGINES libfuzzer afl])
#
# Makes NAME_libfuzzer and NAME_afl: the plugin in SOURCES, under ASan, UBSan and coverage, driven by
# tensorvet's generators and judged by its laws. LIBRARIES are linked as they are.

include_guard(GLOBAL)

function(tensorvet_import_fuzzer engine)
  if(NOT engine MATCHES "^(libfuzzer|afl)$")
    message(FATAL_ERROR "tensorvet_add_fuzzer: the engines are libfuzzer and afl, not '${engine}'")
  endif()
  string(REPLACE libfuzzer asan preset ${engine})
  execute_process(COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../prepare" fuzzers ${preset}
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  if(TARGET instrumented::tensorvet_plugin_fuzzer)
    return()
  endif()
  set(Boost_USE_STATIC_LIBS ON)
  find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS context)
  find_package(fmt REQUIRED)
  find_package(nlohmann_json REQUIRED)
  find_package(Threads REQUIRED)
  include("${folder}/../../asan/PluginFuzzer.cmake")
endfunction()

function(tensorvet_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;ENGINES")
  if(NOT arg_SOURCES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: tensorvet_add_fuzzer(NAME SOURCES file... [LIBRARIES target...] [ENGINES engine...])")
  endif()
  # The sanitizers' runtime must be the one that tensorvet's libraries were built for.
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT CMAKE_CXX_COMPILER_VERSION MATCHES "^19\\."
     OR (CMAKE_C_COMPILER_ID AND NOT CMAKE_C_COMPILER_ID STREQUAL "Clang"))
    message(FATAL_ERROR "tensorvet_add_fuzzer needs a project that enables CXX, built with CC=clang-19 CXX=clang++-19")
  endif()
  if(NOT arg_ENGINES)
    set(arg_ENGINES libfuzzer afl)
  endif()
  foreach(engine IN LISTS arg_ENGINES)
    tensorvet_import_fuzzer(${engine})
    set(fuzzer instrumented::tensorvet_plugin_fuzzer)
    add_executable(${name}_${engine} ${arg_SOURCES} $<TARGET_OBJECTS:${fuzzer}>)
    set_target_properties(${name}_${engine} PROPERTIES LINKER_LANGUAGE CXX)
    target_compile_options(${name}_${engine} PRIVATE -g)
    target_link_libraries(${name}_${engine} PRIVATE ${fuzzer} instrumented::tensorvet_${engine} ${arg_LIBRARIES})
  endforeach()
endfunction()
