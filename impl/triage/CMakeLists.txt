tensorvet_library(triage USES judge)
