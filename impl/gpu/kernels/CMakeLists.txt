file(GLOB kernels CONFIGURE_DEPENDS *.cu)
tensorvet_kernels(kernels ${kernels})
