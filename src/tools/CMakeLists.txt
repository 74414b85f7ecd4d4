find_package(nlohmann_json REQUIRED)

conrod_layer(tools USES engine)
target_link_libraries(conrod_tools PRIVATE nlohmann_json::nlohmann_json)

# A tool that needs a library or embedded files says so in its own folder.
file(GLOB needs CONFIGURE_DEPENDS */needs.cmake)
foreach(need ${needs})
  include(${need})
endforeach()
