tensorvet_library(search USES triage)
