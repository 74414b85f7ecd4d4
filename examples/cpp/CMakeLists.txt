cmake_minimum_required(VERSION 3.16)
project(classify LANGUAGES CXX)

find_package(conrod 0.1 REQUIRED)
add_executable(classify classify.cpp)
target_compile_features(classify PRIVATE cxx_std_17)
target_link_libraries(classify PRIVATE conrod::conrod)
