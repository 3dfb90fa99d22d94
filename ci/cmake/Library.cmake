# tensorvet_library(NAME [SOURCES file...] [USES name...])
#
# Makes the current folder the static library tensorvet_NAME. Without SOURCES it takes every .cpp
# file in the folder, so that a new file needs no line here.
function(tensorvet_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  list(TRANSFORM arg_USES PREPEND tensorvet_)
  add_library(tensorvet_${name} STATIC ${arg_SOURCES})
  target_link_libraries(tensorvet_${name} PUBLIC ${arg_USES})
  target_compile_options(tensorvet_${name} PRIVATE ${TENSORVET_GUIDANCE})
  # Tracing comparisons finds a format's magic numbers. Elsewhere it only takes most of the time.
  if(TENSORVET_INSTRUMENT STREQUAL "libfuzzer" AND NOT name MATCHES "^(formats|data)$")
    target_compile_options(tensorvet_${name} PRIVATE -fno-sanitize-coverage=trace-cmp,indirect-calls)
  endif()
endfunction()

# tensorvet_archive(NAME file...)
#
# A static library of those files and all that checking a linked plugin needs, for another project to
# link as one file. It has no CUDA, so that it needs no toolkit.
function(tensorvet_archive name)
  set(parts base tensor ops optim device data graph formats harness cuda_common plugin properties)
  list(TRANSFORM parts REPLACE "(.+)" "$<TARGET_OBJECTS:tensorvet_\\1>")
  add_library(${name} STATIC ${ARGN} "${PROJECT_SOURCE_DIR}/impl/backends/cuda/no_toolkit.cpp" ${parts})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}"
    "$<TARGET_PROPERTY:tensorvet_plugin,INTERFACE_INCLUDE_DIRECTORIES>")
  set_target_properties(${name} PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
endfunction()

# tensorvet_needs_clang(target...)
#
# The stand-ins for CUDA's headers use clang's builtins, and kernels its instrumentation.
function(tensorvet_needs_clang)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    return()
  endif()
  foreach(target IN LISTS ARGN)
    set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER
      "${PROJECT_SOURCE_DIR}/ci/cmake/other_compiler" "${TENSORVET_CLANG}")
    target_compile_options(${target} PRIVATE -Wno-unknown-warning-option)
  endforeach()
endfunction()
