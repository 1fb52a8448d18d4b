cmake_minimum_required(VERSION 3.25)
project(singa-like VERSION 0.1.0 LANGUAGES CXX)

option(SINGA_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SINGA_WERROR "Treat warnings as errors" OFF)
option(SINGA_UNITY "Compile each folder as one unit, which makes a clean build much faster" ON)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(Dependencies)
include(Targets)
include(Cuda)

add_subdirectory(src)
include(Install)
if(SINGA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
  add_subdirectory(examples)
endif()
