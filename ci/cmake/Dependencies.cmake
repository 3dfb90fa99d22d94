# Finds the libraries that every build needs, and names all that are missing at once.

set(missing "")

macro(tensorvet_need_package debian_package name)
  find_package(${name} ${ARGN} QUIET GLOBAL)
  if(NOT ${name}_FOUND)
    list(APPEND missing ${debian_package})
  endif()
endmacro()

macro(tensorvet_need_header debian_package variable header)
  find_path(${variable} ${header})
  if(NOT ${variable})
    list(APPEND missing ${debian_package})
  endif()
endmacro()

find_package(Threads REQUIRED GLOBAL)
tensorvet_need_package(libfmt-dev fmt 9)
tensorvet_need_package(nlohmann-json3-dev nlohmann_json 3.11)
tensorvet_need_package(libeigen3-dev Eigen3 3.4 NO_MODULE)
tensorvet_need_header(libboost-dev BOOST_INCLUDE_DIR boost/algorithm/hex.hpp)
tensorvet_need_header(libdlpack-dev DLPACK_INCLUDE_DIR dlpack/dlpack.h)
tensorvet_need_header(libprotozero-dev PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
tensorvet_need_header(liblz4-dev LZ4_INCLUDE_DIR lz4.h)
tensorvet_need_header(libzstd-dev ZSTD_INCLUDE_DIR zstd.h)
# Debian's CMake package for libzip demands its command-line tools too.
tensorvet_need_header(libzip-dev ZIP_INCLUDE_DIR zip.h)
if(NOT TENSORVET_INSTRUMENT STREQUAL "external")
  tensorvet_need_package(libcli11-dev CLI11 2.1)
endif()

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "tensorvet needs more libraries. On Debian or Ubuntu, run:\n  apt install ${missing}")
endif()
find_library(ZIP_LIBRARY zip REQUIRED)
