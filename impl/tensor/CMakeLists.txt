tensorvet_library(tensor USES base)
