tensorvet_library(data USES tensor)
