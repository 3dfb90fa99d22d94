tensorvet_library(plugin USES runner gpu)
target_include_directories(tensorvet_plugin PUBLIC include)
target_include_directories(tensorvet_plugin SYSTEM PUBLIC "${DLPACK_INCLUDE_DIR}")
target_link_libraries(tensorvet_plugin PRIVATE ${CMAKE_DL_LIBS})

# The header alone, as tensorvet::plugin.
add_library(tensorvet_header INTERFACE)
add_library(tensorvet::plugin ALIAS tensorvet_header)
set_target_properties(tensorvet_header PROPERTIES EXPORT_NAME plugin)
target_include_directories(tensorvet_header SYSTEM INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
  "$<BUILD_INTERFACE:${DLPACK_INCLUDE_DIR}>" "$<INSTALL_INTERFACE:include>")
