# libconrod, which is the C API and nothing else, and the files by which other builds find it.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(SKBUILD)
  # The wheel has only the headers, which are all that a plugin needs.
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION conrod)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(conrod_c SHARED ${sources})
conrod_unite(conrod_c)
add_library(conrod::conrod ALIAS conrod_c)
target_link_libraries(conrod_c PRIVATE conrod_engine)
target_include_directories(conrod_c INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Threads and plugins outlive a dlclose, so the library must too.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(conrod_c PRIVATE LINKER:--version-script=${exports},--as-needed,-z,nodelete)
set_target_properties(conrod_c PROPERTIES
                      OUTPUT_NAME conrod
                      EXPORT_NAME conrod
                      SOVERSION 1
                      LINK_DEPENDS ${exports}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

install(TARGETS conrod_c EXPORT conrod COMPONENT library)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/conrod TYPE INCLUDE COMPONENT library)

# A plugin needs the headers alone.
add_library(conrod_plugin INTERFACE)
target_include_directories(conrod_plugin INTERFACE
                           $<TARGET_PROPERTY:conrod_c,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(conrod_plugin PROPERTIES EXPORT_NAME plugin)
install(TARGETS conrod_plugin EXPORT conrod)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/conrod)
install(EXPORT conrod NAMESPACE conrod:: FILE conrod-config.cmake DESTINATION ${package}
        COMPONENT library)
write_basic_package_version_file(conrod-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/conrod-config-version.cmake DESTINATION ${package}
        COMPONENT library)

# Its paths are relative to itself, so that `cmake --install --prefix` and a later move both work.
file(RELATIVE_PATH includes_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(conrod.pc.in conrod.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/conrod.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT library)
