tensorvet_library(reports USES search)
