find_package(Protobuf REQUIRED)
find_package(fmt REQUIRED)
find_package(glog REQUIRED)
find_package(hwy REQUIRED)
find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)

# oneDNN's own package file demands OpenCL's development files, which we do not use.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
add_library(singa_dnnl INTERFACE IMPORTED)
target_include_directories(singa_dnnl INTERFACE ${DNNL_INCLUDE_DIR})
target_link_libraries(singa_dnnl INTERFACE ${DNNL_LIBRARY})

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base folder, checkouts in different places share the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE_PROGRAM})
endif()
