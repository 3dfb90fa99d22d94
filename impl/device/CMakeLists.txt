tensorvet_library(device USES optim)
