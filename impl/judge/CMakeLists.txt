tensorvet_library(judge USES runner)
