tensorvet_library(ops USES bounds choices ir)
