cmake_minimum_required(VERSION 3.25)
project(tensorvet VERSION 0.1.0 LANGUAGES CXX)

include(ci/cmake/Toolchain.cmake)
include(ci/cmake/Library.cmake)

add_subdirectory(impl)
add_subdirectory(properties)
add_subdirectory(targets)
