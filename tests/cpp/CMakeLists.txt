find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(conrod_tests ${sources})
conrod_unite(conrod_tests)
target_include_directories(conrod_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# Tests spend their time in the product, so they are compiled for a quick build.
target_compile_options(conrod_tests PRIVATE -O0)
set_source_files_properties(lower/operator_table_test.cpp PROPERTIES
                            COMPILE_DEFINITIONS CONROD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
foreach(layer base ir reference onnx lower passes plan cpu cuda engine tools)
  if(TARGET conrod_${layer})
    target_link_libraries(conrod_tests PRIVATE conrod_${layer})
  endif()
endforeach()
target_link_libraries(conrod_tests PRIVATE GTest::gtest_main GTest::gmock)

add_test(NAME conrod_tests COMMAND conrod_tests)
