# tensorvet_batch(TARGET)
#
# Compiles a target's sources a few at a time, which parses the large headers less often. A batch
# stays within one folder, so that a program links only the folders that it uses.
function(tensorvet_batch target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    string(MAKE_C_IDENTIFIER "${folder}" group)
    if(NOT DEFINED count_${group})
      set(count_${group} 0)
    endif()
    math(EXPR batch "${count_${group}} / ${TENSORVET_BATCH_SIZE}")
    math(EXPR count_${group} "${count_${group}} + 1")
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group}_${batch})
  endforeach()
endfunction()

# tensorvet_library(NAME [FOLDERS folder... | SOURCES file...] [USES name...] [GUIDE_BY what])
#
# Makes the static library tensorvet_NAME. By default it takes every .cpp file in the current folder
# and below, so that a new file needs no line here. FOLDERS takes those directly in each.
#
# Only code under test guides a fuzzer: by its EDGES, or by its COMPARISONS too. Those are too dear
# in code that computes.
function(tensorvet_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "GUIDE_BY" "FOLDERS;SOURCES;USES")
  if(arg_FOLDERS)
    list(TRANSFORM arg_FOLDERS APPEND /*.cpp)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS ${arg_FOLDERS})
  elseif(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  list(TRANSFORM arg_USES PREPEND tensorvet_)
  add_library(tensorvet_${name} STATIC ${arg_SOURCES})
  tensorvet_batch(tensorvet_${name})
  target_link_libraries(tensorvet_${name} PUBLIC ${arg_USES})
  target_compile_options(tensorvet_${name} PRIVATE ${TENSORVET_GUIDE_BY_${arg_GUIDE_BY}})
endfunction()

# tensorvet_parsers(file...): those of a library that otherwise guides no fuzzer.
function(tensorvet_parsers)
  if(TENSORVET_GUIDE_BY_COMPARISONS)
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "${TENSORVET_GUIDE_BY_COMPARISONS}")
  endif()
endfunction()

# tensorvet_archive(NAME file...)
#
# A static library of those files and all that checking a linked plugin needs, for another project to
# link as one file. It has no CUDA, so that it needs no toolkit.
function(tensorvet_archive name)
  set(parts base choices tensor bounds ir ops case runner judge triage search reports fuzzing
    array_formats optimizers datasets arrays mxnet mxnet_formats mxnet_steps gpu plugin properties)
  list(TRANSFORM parts REPLACE "(.+)" "$<TARGET_OBJECTS:tensorvet_\\1>")
  add_library(${name} STATIC ${ARGN} "${PROJECT_SOURCE_DIR}/impl/gpu/bindings/no_gpu.cpp" ${parts})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}"
    "$<TARGET_PROPERTY:tensorvet_plugin,INTERFACE_INCLUDE_DIRECTORIES>")
  set_target_properties(${name} PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
endfunction()
