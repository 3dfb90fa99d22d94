find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_library(MPFR_LIBRARY mpfr REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tests ${sources})
tensorvet_batch(tests)
set_target_properties(tests PROPERTIES OUTPUT_NAME tensorvet_tests)
target_link_libraries(tests PRIVATE tensorvet_properties tensorvet_fuzzing tensorvet_arithmetic tensorvet_cuda_headers
  GTest::gtest rapidcheck "${MPFR_LIBRARY}")
target_compile_definitions(tests PRIVATE TENSORVET_CORPUS_DIR="${PROJECT_SOURCE_DIR}/corpus"
  TENSORVET_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# The time goes into the libraries, which are optimized. Tests only need to build quickly.
target_compile_options(tests PRIVATE -O0)
