tensorvet_library(ops USES tensor)
