# Asks PROGRAM for its targets, and gives it each one's name in FOLDER.
execute_process(COMMAND "${PROGRAM}" OUTPUT_VARIABLE names OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" names "${names}")
file(REMOVE_RECURSE "${FOLDER}")
file(MAKE_DIRECTORY "${FOLDER}")
foreach(name IN LISTS names)
  file(CREATE_LINK "${PROGRAM}" "${FOLDER}/${name}" COPY_ON_ERROR)
endforeach()
