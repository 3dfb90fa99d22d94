tensorvet_library(bounds USES tensor)
