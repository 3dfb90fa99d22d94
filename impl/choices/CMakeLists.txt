tensorvet_library(choices USES base)
