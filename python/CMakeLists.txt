# The extension module, and beside it the package, which is importable from this folder of the build.
set(package ${CMAKE_CURRENT_BINARY_DIR}/singa_like)

set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/native_wrap.cc)
file(GLOB interfaces CONFIGURE_DEPENDS *.i)
# With -builtin the classes are in the module itself, so the Python file that SWIG writes is unused.
add_custom_command(OUTPUT ${wrapper}
  COMMAND ${SWIG_EXECUTABLE} -c++ -python -builtin -Werror -outdir ${CMAKE_CURRENT_BINARY_DIR}
          -o ${wrapper} ${CMAKE_CURRENT_SOURCE_DIR}/native.i
  DEPENDS ${interfaces} VERBATIM)
set_source_files_properties(${wrapper} PROPERTIES COMPILE_OPTIONS "-w;-O1")  # So that it builds fast.

Python_add_library(singa-python MODULE WITH_SOABI ${wrapper})
singa_configure(singa-python)
singa_add_folders(singa-python native)
target_compile_options(singa-python PRIVATE -O2)
# SWIG modules share their types by name unless each has a table of its own.
target_compile_definitions(singa-python PRIVATE
  SINGA_VERSION="${PROJECT_VERSION}" SWIG_TYPE_TABLE=singa_like)
target_include_directories(singa-python PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(singa-python PRIVATE singa)
set_target_properties(singa-python PROPERTIES
  OUTPUT_NAME _native CXX_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR} INSTALL_RPATH_USE_LINK_PATH ON)

# The package's files are links, so an edit needs no build.
file(GLOB stale ${package}/*.py ${package}/*.pyi)
file(REMOVE ${stale} ${package}/py.typed)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS singa_like/*.py singa_like/*.pyi singa_like/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)

# The stubs of the classes that are made from the schema, and the layers' docstrings.
set(written _layer_docs.py layers.pyi losses.pyi optimizers.pyi)
list(TRANSFORM written PREPEND ${package}/)
file(GLOB layer_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/singa-like/model/layer/*.h)
add_custom_command(OUTPUT ${written}
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/generate_stubs.py ${package}
  DEPENDS singa-python generate_stubs.py ${modules} ${layer_headers} VERBATIM)
add_custom_target(singa-python-package ALL DEPENDS ${written})

# What a wheel holds besides Python's files. A plain `cmake --install` leaves it out.
set(carried singa singa-like)
if(SINGA_HAS_MPI)
  list(APPEND carried singa-mpi)
endif()
if(SINGA_HAS_CUDA AND SKBUILD)
  list(APPEND carried singa-cuda)
  # NVIDIA's own wheels serve, where they are installed beside this one.
  foreach(folder cublas cudnn nccl cu${CUDAToolkit_VERSION_MAJOR})
    set_property(TARGET singa-cuda APPEND PROPERTY INSTALL_RPATH $ORIGIN/../../nvidia/${folder}/lib)
  endforeach()
endif()
add_dependencies(singa-python ${carried})
set(component COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS singa-python LIBRARY DESTINATION singa_like ${component})
install(FILES ${written} DESTINATION singa_like ${component})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples DESTINATION singa_like USE_SOURCE_PERMISSIONS ${component}
        REGEX "(CMakeLists.txt|\\.cc|__pycache__)$" EXCLUDE)
install(TARGETS ${carried}
  RUNTIME DESTINATION singa_like/${CMAKE_INSTALL_BINDIR} ${component}
  LIBRARY DESTINATION singa_like/${CMAKE_INSTALL_LIBDIR} ${component})

if(SINGA_BUILD_TESTS)
  add_test(NAME python COMMAND Python::Interpreter -m pytest -q WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR})
endif()
