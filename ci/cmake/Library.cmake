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
  set_property(GLOBAL APPEND PROPERTY TENSORVET_LIBRARIES tensorvet_${name})
endfunction()
