find_package(nlohmann_json REQUIRED)

conrod_layer(tools USES engine)
target_link_libraries(conrod_tools PRIVATE nlohmann_json::nlohmann_json)
