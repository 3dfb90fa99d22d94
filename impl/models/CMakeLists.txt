tensorvet_library(models USES harness)
