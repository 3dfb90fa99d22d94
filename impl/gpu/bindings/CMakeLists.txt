file(GLOB bindings CONFIGURE_DEPENDS *.cpp)
list(FILTER bindings EXCLUDE REGEX "/(gpu|host_device|no_toolkit).cpp$")
tensorvet_library(bindings SOURCES ${bindings} USES kernels gpu optimizers)

# The two runtimes define the same names, so a program links one of these.
tensorvet_library(cuda_host SOURCES host_device.cpp no_toolkit.cpp USES bindings runtime)
tensorvet_library(cuda SOURCES gpu.cpp USES bindings)
