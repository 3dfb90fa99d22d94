tensorvet_library(optim USES ops)
