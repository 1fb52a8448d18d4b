# The extension module, and beside it the package, which is importable from this folder of the build.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(SWIG 4.1 REQUIRED)

set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/native_wrap.cc)
file(GLOB interfaces CONFIGURE_DEPENDS *.i)
# With -builtin the classes are in the module itself, so the Python file that SWIG writes is unused.
add_custom_command(OUTPUT ${wrapper}
  COMMAND ${SWIG_EXECUTABLE} -c++ -python -builtin -Werror -outdir ${CMAKE_CURRENT_BINARY_DIR}
          -o ${wrapper} ${CMAKE_CURRENT_SOURCE_DIR}/native.i
  DEPENDS ${interfaces} VERBATIM)
set_source_files_properties(${wrapper} PROPERTIES COMPILE_OPTIONS -w)

Python_add_library(singa-python MODULE WITH_SOABI ${wrapper})
singa_configure(singa-python)
singa_add_folders(singa-python native)
target_compile_options(singa-python PRIVATE -O1)  # It only converts, so it may build fast.
# SWIG modules share their types by name unless each has a table of its own.
target_compile_definitions(singa-python PRIVATE
  SINGA_VERSION="${PROJECT_VERSION}" SWIG_TYPE_TABLE=singa_like)
target_include_directories(singa-python PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(singa-python PRIVATE singa)
set_target_properties(singa-python PROPERTIES
  OUTPUT_NAME _native CXX_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/singa_like)
