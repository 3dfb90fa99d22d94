tensorvet_library(case USES ops)
tensorvet_parsers(case_file.cpp)
