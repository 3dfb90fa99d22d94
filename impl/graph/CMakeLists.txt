file(GLOB sources CONFIGURE_DEPENDS *.cpp layers/*.cpp)
tensorvet_library(graph SOURCES ${sources} USES device)
