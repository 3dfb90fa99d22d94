tensorvet_library(case USES ops)
