# cmake -DCOMPILER=... -DINCLUDES=... -DOUTPUT=FILE.cpp -P generate.cmake
#
# Writes what follows from CUDA's headers alone: a refusal for each function that this folder does
# not define, the variants for a per-thread default stream, and the errors' names.

cmake_minimum_required(VERSION 3.25)

list(TRANSFORM INCLUDES PREPEND -I)

# The header as C, on one line, with no semicolons to upset CMake's lists.
function(preprocess result)
  execute_process(
    COMMAND "${COMPILER}" -x c -E -P ${INCLUDES} ${ARGN} -include cuda_runtime_api.h /dev/null
    OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "[\n\t ;]+" " " text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

set(defined cudaGetErrorName)
file(GLOB sources "${CMAKE_CURRENT_LIST_DIR}/*.cpp")
foreach(source IN LISTS sources)
  file(READ "${source}" text)
  string(REGEX MATCHALL "\n(cudaError_t|const char\\*) cuda[A-Za-z0-9_]+" heads "${text}")
  list(TRANSFORM heads REPLACE ".* " "")
  list(APPEND defined ${heads})
endforeach()

preprocess(plain)
preprocess(per_thread -DCUDA_API_PER_THREAD_DEFAULT_STREAM)
set(declaration "cudaError_t (cuda[A-Za-z0-9_]+) ?\\(([^()]*)\\)")
string(REGEX MATCHALL "${declaration}" declarations "${plain} ${per_thread}")

set(code "")
foreach(head IN LISTS declarations)
  string(REGEX MATCH "${declaration}" head "${head}")
  set(name "${CMAKE_MATCH_1}")
  set(parameters "${CMAKE_MATCH_2}")
  if(name IN_LIST defined)
    continue()
  endif()
  list(APPEND defined "${name}")
  if(name MATCHES "(.+)_pt(sz|ds)$")
    set(base "${CMAKE_MATCH_1}")
    string(REGEX REPLACE "[^,]*[ *]([A-Za-z0-9_]+) ?(,|$)" "\\1\\2" arguments "${parameters}")
    string(APPEND code "${head} { const OwnDefaultStream scope; return ${base}(${arguments}); }\n")
  else()
    string(APPEND code "${head} { tensorvet_refuse(\"${name}\"); }\n")
  endif()
endforeach()

string(REGEX MATCH "enum cudaError {[^}]*" errors "${plain}")
string(REGEX MATCHALL "cuda[A-Za-z0-9]+ =" errors "${errors}")
list(TRANSFORM errors REPLACE "(.+) =" "    case \\1: return \"\\1\"")
list(JOIN errors ";\n" errors)

file(WRITE "${OUTPUT}" "// Written by generate.cmake.

#include \"gpu/runtime/state.hpp\"

using namespace tensorvet::gpu::runtime;

extern \"C\" {

${code}
const char* cudaGetErrorName(cudaError_t error) {
  switch (error) {
${errors};
  }
  return \"unrecognized error code\";
}

}
")
