# A user's project, which finds an installed tensorvet or fetches it from TENSORVET_GIT.
cmake_minimum_required(VERSION 3.25)
project(outside C CXX)

if(TENSORVET_GIT)
  include(FetchContent)
  FetchContent_Declare(tensorvet GIT_REPOSITORY "${TENSORVET_GIT}" GIT_TAG "${TENSORVET_TAG}")
  FetchContent_MakeAvailable(tensorvet)
else()
  find_package(tensorvet 0.1 REQUIRED)
endif()

add_library(plugin MODULE ../plugins/planted.c)
target_link_libraries(plugin PRIVATE tensorvet::plugin)

add_executable(in_process in_process.cpp ../plugins/planted.c)
target_link_libraries(in_process PRIVATE tensorvet::tensorvet)

tensorvet_add_fuzzer(planted SOURCES ../plugins/planted.c)
