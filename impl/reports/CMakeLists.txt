tensorvet_library(reports USES harness)
target_link_libraries(tensorvet_reports PRIVATE nlohmann_json::nlohmann_json)
