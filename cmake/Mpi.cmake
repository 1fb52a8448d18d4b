# Sets SINGA_HAS_MPI, and looks again at each configuration until MPI is found.
set(SINGA_MPI AUTO CACHE STRING "Build the MPI module: ON, OFF, or AUTO where MPI is installed")
set(SINGA_HAS_MPI OFF)
if(SINGA_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX QUIET)
  if(MPI_CXX_FOUND)
    set(SINGA_HAS_MPI ON)
  elseif(NOT SINGA_MPI STREQUAL AUTO)
    message(FATAL_ERROR "SINGA_MPI is on, but there is no MPI. On Debian and Ubuntu, run\n"
                        "  sudo apt-get install libopenmpi-dev openmpi-bin")
  endif()
endif()
