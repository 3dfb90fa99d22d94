tensorvet_library(device USES ops)
