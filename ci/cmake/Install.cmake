# `cmake --install` and the .deb. The wheel takes the component "command" alone.

install(TARGETS tensorvet EXPORT tensorvetTargets RUNTIME DESTINATION bin COMPONENT command)
install(TARGETS tensorvet_gpu_worker tensorvet_cudart tensorvet_afl_mutator DESTINATION lib/tensorvet COMPONENT command)
install(TARGETS tensorvet_worker_libfuzzer DESTINATION lib/tensorvet OPTIONAL COMPONENT command)
install(DIRECTORY "${backends}/python" DESTINATION share/tensorvet COMPONENT command
  PATTERN __pycache__ EXCLUDE PATTERN dtypes.inc EXCLUDE PATTERN python_worker.* EXCLUDE)
# The package has only a link to it.
install(FILES impl/tensor/dtypes.inc DESTINATION share/tensorvet/python/tensorvet COMPONENT command)
install(DIRECTORY "${gpu}/build/include" DESTINATION share/tensorvet/gpu/build COMPONENT command)
install(FILES "${backends}/plugin/include/tensorvet_plugin.h" DESTINATION include COMPONENT command)

install(TARGETS tensorvet_api tensorvet_header EXPORT tensorvetTargets ARCHIVE DESTINATION lib COMPONENT rest)
install(FILES "${PROJECT_SOURCE_DIR}/targets/library/include/tensorvet.hpp" DESTINATION include COMPONENT rest)
install(EXPORT tensorvetTargets NAMESPACE tensorvet:: DESTINATION lib/cmake/tensorvet COMPONENT rest)
include(CMakePackageConfigHelpers)
# A later release serves every program that an earlier one did.
write_basic_package_version_file(tensorvetConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/tensorvetConfigVersion.cmake" ci/cmake/tensorvetConfig.cmake
  ci/cmake/TensorvetFuzzer.cmake ci/cmake/Instrument.cmake DESTINATION lib/cmake/tensorvet COMPONENT rest)
install(FILES LICENSE README.md DESTINATION share/doc/tensorvet COMPONENT rest)
install(DIRECTORY docs DESTINATION share/doc/tensorvet COMPONENT rest PATTERN __pycache__ EXCLUDE)
install(DIRECTORY corpus DESTINATION share/tensorvet COMPONENT rest)

if(TENSORVET_FUZZERS)
  install(TARGETS tensorvet_worker_afl DESTINATION lib/tensorvet OPTIONAL COMPONENT rest)
  install(DIRECTORY "${asan_tree}/fuzz/" DESTINATION lib/tensorvet/libfuzzer
    USE_SOURCE_PERMISSIONS COMPONENT rest)
  install(DIRECTORY "${afl_tree}/fuzz/" DESTINATION lib/tensorvet/afl
    USE_SOURCE_PERMISSIONS OPTIONAL COMPONENT rest)
  install(FILES "${asan_tree}/lib/libtensorvet_fuzzer.a" "${asan_tree}/lib/libtensorvet_afl.a"
    DESTINATION lib/tensorvet COMPONENT rest)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The tensorvet project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The symbolizer, nvcc's host compiler and an adapter's interpreter; then what plugins are built with.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "llvm-19, g++, python3, python3-numpy, libdlpack-dev")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "afl++, clang-19, lld-19, libclang-rt-19-dev, libzip-dev")
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
include(CPack)
