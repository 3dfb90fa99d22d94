tensorvet_library(bounds FOLDERS . USES tensor)
target_sources(tensorvet_bounds PRIVATE gemm/gemm.cpp)
target_include_directories(tensorvet_bounds SYSTEM PRIVATE "${EIGEN3_INCLUDE_DIR}")

# Optimized in every build. A function of the standard library that was left out of line here would
# have these instructions, and the linker might choose that copy for the whole program.
function(gemm_for instructions)
  set(plain -O2 -fno-sanitize=all -U_GLIBCXX_ASSERTIONS -DNDEBUG)
  list(APPEND plain -Wno-uninitialized)  # g++ 12 warns of its own AVX-512 header.
  target_sources(tensorvet_bounds PRIVATE gemm/${instructions}.cpp)
  set_source_files_properties(gemm/${instructions}.cpp PROPERTIES COMPILE_OPTIONS "${plain};${ARGN}")
endfunction()

gemm_for(baseline)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  gemm_for(avx2 -mavx2 -mfma)
  gemm_for(avx512 -mavx512f -mfma)
endif()
