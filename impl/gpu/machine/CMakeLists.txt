tensorvet_library(machine USES arithmetic)
