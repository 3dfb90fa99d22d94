tensorvet_library(reports USES search)
target_compile_definitions(tensorvet_reports PRIVATE TENSORVET_VERSION="${PROJECT_VERSION}")
