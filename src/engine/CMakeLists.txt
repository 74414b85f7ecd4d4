find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

conrod_layer(engine USES lower passes cpu cuda)
target_link_libraries(conrod_engine PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
