tensorvet_library(ptx USES base GUIDE_BY COMPARISONS)
