# A folder may include only those above it. ci/lint reads the order from here.
add_subdirectory(base)
add_subdirectory(tensor)
add_subdirectory(ops)
add_subdirectory(device)
add_subdirectory(formats)
add_subdirectory(harness)
add_subdirectory(backends)
