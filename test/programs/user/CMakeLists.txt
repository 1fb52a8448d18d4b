# All that a user's project needs. package_test.sh puts the source beside it.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(singa-like 0.1 REQUIRED)
add_executable(user custom_layer.cc)
target_link_libraries(user PRIVATE singa::singa)
