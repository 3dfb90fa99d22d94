add_subdirectory(cli)
if(TENSORVET_GUIDANCE)
  add_subdirectory(fuzz)
endif()
