tensorvet_library(programs USES cuda_file search)
