find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

tensorvet_library(plugin USES harness cuda)
target_include_directories(tensorvet_plugin PUBLIC include)
target_include_directories(tensorvet_plugin SYSTEM PUBLIC "${DLPACK_INCLUDE_DIR}")
target_link_libraries(tensorvet_plugin PRIVATE ${CMAKE_DL_LIBS})
