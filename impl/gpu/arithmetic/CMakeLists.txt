tensorvet_library(arithmetic USES ptx)
