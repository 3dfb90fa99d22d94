# Finds nvcc, and what comes with it. FindCUDAToolkit does not know the layout of NVIDIA's wheels,
# so nvcc is asked where its headers and libraries are.

# The last suffix is for the wheels in the environment that builds tensorvet's own.
find_program(TENSORVET_NVCC nvcc PATHS /usr/local/cuda PATH_SUFFIXES bin nvidia/cu13/bin)

add_library(tensorvet_cuda_headers INTERFACE)
add_library(tensorvet_nvidia_runtime INTERFACE)
if(TENSORVET_NVCC)
  execute_process(COMMAND "${TENSORVET_NVCC}" --dryrun -c any.cu ERROR_VARIABLE plan COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "INCLUDES=\"-I([^\"]+)\"" _ "${plan}")
  find_path(TENSORVET_CUDA_INCLUDE_DIR cuda_runtime_api.h HINTS "${CMAKE_MATCH_1}" REQUIRED)
  find_library(TENSORVET_CUDART libcudart_static.a HINTS "${TENSORVET_CUDA_INCLUDE_DIR}/.."
    PATH_SUFFIXES lib lib64 REQUIRED)
  target_include_directories(tensorvet_cuda_headers SYSTEM INTERFACE "${TENSORVET_CUDA_INCLUDE_DIR}")
  # Whole, so that it may come before the libraries that need it.
  target_link_libraries(tensorvet_nvidia_runtime INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${TENSORVET_CUDART}>"
    rt ${CMAKE_DL_LIBS})
else()
  message(WARNING "There is no nvcc, so only the libraries for a plugin can be built, and not the command. "
    "It needs no GPU, and NVIDIA's wheels will do:\n"
    "  pip install -r ${PROJECT_SOURCE_DIR}/ci/requirements/cuda.txt\n"
    "Then put site-packages/nvidia/cu13/bin on PATH.")
endif()

# tensorvet_kernels(NAME file...)
#
# Makes the static library tensorvet_NAME with nvcc. It holds PTX, which cuda-host executes and a
# GPU's driver compiles. The command is the same in every build tree, so they share it through ccache.
function(tensorvet_kernels name)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM stem)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${stem}.cu.o")
    # Tensor cores need sm_80, and older GPUs take another path.
    file(STRINGS "${source}" tiles REGEX "kernels/tiles.cuh")
    set(newer "")
    if(tiles)
      set(newer -gencode=arch=compute_80,code=compute_80)
    endif()
    add_custom_command(OUTPUT "${object}" DEPENDS "${source}" DEPFILE "${object}.d"
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} "${TENSORVET_NVCC}" -std=c++17 -O1 -lineinfo --no-compress
        -gencode=arch=compute_75,code=compute_75 ${newer} -Xcompiler=-fPIC,-g1,-fno-omit-frame-pointer
        -Xcompiler=-fsanitize-coverage=trace-pc,-fsanitize-coverage=trace-cmp "-I${PROJECT_SOURCE_DIR}/impl"
        -MD -MF "${object}.d" -c "${source}" -o "${object}"
      WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" COMMENT "Building CUDA object ${stem}.cu.o" VERBATIM)
    list(APPEND objects "${object}")
  endforeach()
  add_library(tensorvet_${name} STATIC ${objects})
  set_target_properties(tensorvet_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(tensorvet_${name} INTERFACE tensorvet_cuda_headers tensorvet_base)
  # Its launchers give feedback, as a user's do.
  target_link_options(tensorvet_${name} INTERFACE ${TENSORVET_FEEDBACK_LINK_OPTIONS})
endfunction()
