tensorvet_library(fuzzing USES search)
