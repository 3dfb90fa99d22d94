# Asks PROGRAM for its targets, and makes a link to it in FOLDER under each one's name. AFL++'s driver
# prints a banner of its own around the answer.
execute_process(COMMAND "${PROGRAM}" OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(NOT output MATCHES "targets: ([^\n]+)")
  message(FATAL_ERROR "${PROGRAM} did not name its targets:\n${output}")
endif()
string(REPLACE " " ";" names "${CMAKE_MATCH_1}")
file(MAKE_DIRECTORY "${FOLDER}")
file(CREATE_LINK "${PROGRAM}" "${FOLDER}/.program" COPY_ON_ERROR)
foreach(name IN LISTS names)
  file(CREATE_LINK .program "${FOLDER}/${name}" SYMBOLIC)
endforeach()
