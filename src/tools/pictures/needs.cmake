find_package(ZLIB REQUIRED)
find_path(STB_FOLDER stb_image.h PATH_SUFFIXES stb REQUIRED)
target_link_libraries(conrod_tools PRIVATE ZLIB::ZLIB)
# A damaged JPEG overflows its sums, which only spoils its pixels.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/stb.cpp PROPERTIES
                            COMPILE_OPTIONS "-isystem;${STB_FOLDER};-w;-fwrapv")
