tensorvet_library(formats USES tensor)
