tensorvet_library(fuzzing USES harness)
