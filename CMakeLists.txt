cmake_minimum_required(VERSION 3.25)

# The compiler that the project is tested with, unless the user or an outer project has chosen one.
if(NOT DEFINED ENV{CXX})
  find_program(CMAKE_CXX_COMPILER NAMES clang++-19 c++)
endif()
project(tensorvet VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Checks GPU kernels and tensor runtimes against a reference, with no GPU")

include(ci/cmake/Toolchain.cmake)
include(ci/cmake/Dependencies.cmake)
include(ci/cmake/Library.cmake)
include(ci/cmake/Cuda.cmake)

add_subdirectory(impl)
add_subdirectory(properties)
add_subdirectory(targets)

if(NOT TENSORVET_INSTRUMENT STREQUAL "external")
  include(ci/cmake/Layout.cmake)
endif()
