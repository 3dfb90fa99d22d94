tensorvet_library(runner USES case)
