# A kernel's time goes here, so it is optimized in every preset.
tensorvet_library(arithmetic USES ptx)

# Nothing here reads errno or the exception flags, and keeping them would stop vectorization.
target_compile_options(tensorvet_arithmetic PRIVATE -O2 -fno-math-errno -fno-trapping-math)
