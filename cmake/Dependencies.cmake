# Looks for everything before it fails, so that one message names all that is missing.
set(missing)

# find_package, with the Debian package that supplies it given first.
macro(singa_find debian name)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND missing ${debian})
  endif()
endmacro()

find_package(Threads REQUIRED)

# Only protobuf's own package file knows the Abseil libraries that it needs from version 22 on.
# Debian has no such file, and one that is merely near the PATH may be for another compiler.
find_package(Protobuf CONFIG QUIET NO_SYSTEM_ENVIRONMENT_PATH)
if(Protobuf_FOUND)
  set(SINGA_PROTOBUF_MODE CONFIG)
else()
  set(SINGA_PROTOBUF_MODE MODULE)
  singa_find(libprotobuf-dev Protobuf MODULE)
  if(NOT TARGET protobuf::protoc OR NOT EXISTS "${Protobuf_PROTOC_EXECUTABLE}")
    list(APPEND missing protobuf-compiler)
  endif()
endif()
singa_find(libfmt-dev fmt)
singa_find(libgoogle-glog-dev glog)
singa_find(libhwy-dev hwy)
singa_find(libomp-dev OpenMP)  # GCC has its own.
singa_find(libc6-dev Iconv)
singa_find(zlib1g-dev ZLIB)
singa_find(libjpeg-dev JPEG)
singa_find(libpng-dev PNG)
singa_find(nlohmann-json3-dev nlohmann_json)
singa_find(libcli11-dev CLI11)
if(SINGA_BUILD_TESTS)
  singa_find("libgtest-dev;libgmock-dev" GTest)
endif()
if(SINGA_PYTHON)
  singa_find(python3-dev Python 3.10 COMPONENTS Interpreter Development.Module)
  # By default a versioned name, such as the system's swig4.0, would win over the one pip brings.
  find_program(SWIG_EXECUTABLE swig)
  singa_find(swig SWIG 4.1)
endif()

find_path(UTF8PROC_INCLUDE_DIR utf8proc.h)
find_library(UTF8PROC_LIBRARY utf8proc)
if(NOT UTF8PROC_INCLUDE_DIR OR NOT UTF8PROC_LIBRARY)
  list(APPEND missing libutf8proc-dev)
endif()

find_path(PCRE2_INCLUDE_DIR pcre2.h)
find_library(PCRE2_LIBRARY pcre2-8)
if(NOT PCRE2_INCLUDE_DIR OR NOT PCRE2_LIBRARY)
  list(APPEND missing libpcre2-dev)
endif()

find_path(DATE_INCLUDE_DIR date/date.h)
if(NOT DATE_INCLUDE_DIR)
  list(APPEND missing libhowardhinnant-date-dev)
endif()

# libcurl is loaded only when a model is downloaded, so only its header is needed here.
find_path(CURL_INCLUDE_DIR curl/curl.h)
if(NOT CURL_INCLUDE_DIR)
  list(APPEND missing libcurl4-openssl-dev)
endif()

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "Some system packages are missing or too old. On Debian and Ubuntu, run\n"
                      "  sudo apt-get install ${missing}\n"
                      "Elsewhere, install their counterparts or add them to CMAKE_PREFIX_PATH. "
                      "With conda, environment.yml lists them.")
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base folder, checkouts in different places share the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE_PROGRAM})
endif()

add_library(singa_utf8proc UNKNOWN IMPORTED)
set_target_properties(singa_utf8proc PROPERTIES
  IMPORTED_LOCATION ${UTF8PROC_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${UTF8PROC_INCLUDE_DIR})

add_library(singa_pcre2 UNKNOWN IMPORTED)
set_target_properties(singa_pcre2 PROPERTIES
  IMPORTED_LOCATION ${PCRE2_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${PCRE2_INCLUDE_DIR})

add_library(singa_other_headers INTERFACE IMPORTED)
target_include_directories(singa_other_headers INTERFACE ${CURL_INCLUDE_DIR} ${DATE_INCLUDE_DIR})
