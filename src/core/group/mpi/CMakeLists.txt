# A module, so that only a run under a launcher needs MPI's libraries.
add_library(singa-mpi MODULE)
singa_configure(singa-mpi)
singa_add_folders(singa-mpi .)
target_compile_options(singa-mpi PRIVATE -O1)
target_compile_definitions(singa-mpi PRIVATE SINGA_VERSION="${PROJECT_VERSION}")
target_include_directories(singa-mpi PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(singa-mpi PRIVATE singa MPI::MPI_CXX)
target_link_options(singa-mpi PRIVATE LINKER:--as-needed)
set_target_properties(singa-mpi PROPERTIES OUTPUT_NAME singa-like-mpi CXX_VISIBILITY_PRESET hidden
  INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS singa-mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
add_dependencies(singa-like singa-mpi)
