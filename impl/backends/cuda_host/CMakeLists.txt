set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED CONFIG GLOBAL COMPONENTS context)

file(GLOB runtime CONFIGURE_DEPENDS *.cpp)
set_source_files_properties(${TENSORVET_CUDA_SOURCES} PROPERTIES LANGUAGE CXX)
tensorvet_library(cuda_host SOURCES ${runtime} ${TENSORVET_CUDA_SOURCES} USES device)
target_compile_definitions(tensorvet_cuda_host PRIVATE TENSORVET_CUDA_TARGET=cuda_host)
target_include_directories(tensorvet_cuda_host PRIVATE include)
target_link_libraries(tensorvet_cuda_host PRIVATE Boost::context)
