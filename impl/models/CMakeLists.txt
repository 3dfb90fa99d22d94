tensorvet_library(models USES search arrays)
