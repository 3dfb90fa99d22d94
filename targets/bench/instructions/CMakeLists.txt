add_executable(tensorvet_instructions EXCLUDE_FROM_ALL main.cpp card.cpp kernel.cpp
  "${PROJECT_SOURCE_DIR}/properties/tests/gpu/instructions/samples.cpp")
set_target_properties(tensorvet_instructions PROPERTIES UNITY_BUILD ON)
target_include_directories(tensorvet_instructions PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(tensorvet_instructions PRIVATE tensorvet_arithmetic tensorvet_base tensorvet_cuda_headers
  ${CMAKE_DL_LIBS})
