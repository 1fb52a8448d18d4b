# Gives the target singa::singa, which carries C++20 and the libraries that its headers use.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(Protobuf)
find_dependency(fmt)
find_dependency(glog)

include(${CMAKE_CURRENT_LIST_DIR}/singa-like-targets.cmake)
