# The project's own targets. They need the instrumented libraries.

add_custom_target(fuzzers)
add_custom_target(afl_fuzzers)
set(libfuzzer_all fuzzers)
set(afl_all afl_fuzzers)
set(libfuzzer_folder "${PROJECT_BINARY_DIR}/fuzz")
set(afl_folder "${PROJECT_BINARY_DIR}/../afl/fuzz")

# One program is every property's target, by the name that it is run under.
tensorvet_fuzz_programs(properties property_main.cpp tensorvet_driver)
foreach(engine libfuzzer afl)
  add_dependencies(${${engine}_all} tensorvet_properties_${engine})
  add_custom_command(TARGET tensorvet_properties_${engine} POST_BUILD
    COMMAND "${CMAKE_COMMAND}" "-DPROGRAM=$<TARGET_FILE:tensorvet_properties_${engine}>"
            "-DFOLDER=${${engine}_folder}" -P "${PROJECT_SOURCE_DIR}/ci/cmake/NameFuzzers.cmake"
    VERBATIM)
endforeach()

# A parser has a program to itself, with no other code's counters.
add_library(tensorvet_sanitizers OBJECT EXCLUDE_FROM_ALL ../sanitizers.cpp)
set(list "${PROJECT_SOURCE_DIR}/properties/parsers/parsers.hpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${list}")
file(READ "${list}" declarations)
string(REGEX MATCHALL "parse_[a-z_]+" parsers "${declarations}")
foreach(parser IN LISTS parsers)
  tensorvet_fuzz_programs(${parser} parser_main.cpp tensorvet_sanitizers)
  target_compile_definitions(tensorvet_${parser}_main PRIVATE TENSORVET_PARSER=survives::${parser})
  foreach(engine libfuzzer afl)
    target_link_options(tensorvet_${parser}_${engine} PRIVATE LINKER:--gc-sections,--compress-debug-sections=zlib)
    set_target_properties(tensorvet_${parser}_${engine} PROPERTIES OUTPUT_NAME ${parser}
      RUNTIME_OUTPUT_DIRECTORY "${${engine}_folder}")
    add_dependencies(${${engine}_all} tensorvet_${parser}_${engine})
  endforeach()
endforeach()
target_link_libraries(tensorvet_parse_ptx_main INTERFACE $<TARGET_OBJECTS:tensorvet_guiding_ptx> tensorvet_guiding_ptx)

# All of a plugin's fuzz target but the plugin and the engine, for tensorvet_add_fuzzer.
tensorvet_archive(tensorvet_fuzzer ../plugin_main.cpp $<TARGET_OBJECTS:tensorvet_driver>)

# For .clusterfuzzlite/build_plugin.sh.
if(TENSORVET_PLUGIN_OBJECTS)
  add_executable(tensorvet_plugin_target EXCLUDE_FROM_ALL ${TENSORVET_PLUGIN_OBJECTS})
  set_target_properties(tensorvet_plugin_target PROPERTIES LINKER_LANGUAGE CXX)
  target_link_options(tensorvet_plugin_target PRIVATE ${TENSORVET_PLUGIN_LINK_OPTIONS})
  target_link_libraries(tensorvet_plugin_target PRIVATE tensorvet_fuzzer tensorvet_libfuzzer "${ZIP_LIBRARY}")
endif()

# What ci/bench measures the targets' rates against.
add_executable(tensorvet_empty_target EXCLUDE_FROM_ALL empty.cpp)
target_link_libraries(tensorvet_empty_target PRIVATE tensorvet_libfuzzer)
target_compile_options(tensorvet_empty_target PRIVATE ${TENSORVET_GUIDE_BY_EDGES})
