tensorvet_library(ptx USES base PARSES)
