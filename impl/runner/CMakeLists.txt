tensorvet_library(runner USES case)
tensorvet_parsers(worker/wire.cpp)
