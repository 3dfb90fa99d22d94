tensorvet_library(ir USES tensor)
