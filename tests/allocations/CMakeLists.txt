# A program of its own, since it replaces operator new.
find_package(GTest REQUIRED)

add_executable(conrod_allocation_tests counter.cpp steady_state_test.cpp)
target_compile_options(conrod_allocation_tests PRIVATE -O0)
target_link_libraries(conrod_allocation_tests PRIVATE conrod_onnx conrod_c GTest::gtest_main)

add_test(NAME conrod_allocation_tests COMMAND conrod_allocation_tests)
