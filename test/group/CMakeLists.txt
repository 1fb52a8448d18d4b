# Tests start processes through bin/local-mpirun, and skip where it is absent.
set(launcher ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/local-mpirun)
if(SINGA_HAS_MPI AND MPIEXEC_EXECUTABLE)
  execute_process(COMMAND ${MPIEXEC_EXECUTABLE} --version OUTPUT_VARIABLE mpi_version ERROR_QUIET)
endif()
if(NOT mpi_version MATCHES "Open MPI|OpenRTE")
  file(REMOVE ${launcher})
  return()
endif()
# From version 5 on, the launcher talks to its own machine's processes through the loopback device
# anyway, and refuses it as the device for other machines.
if(mpi_version MATCHES "\\) [1-4]\\.")
  set(mpi_options "--mca oob_tcp_if_include lo --mca btl self,vader --mca btl_vader_single_copy_mechanism none")
else()
  set(mpi_options "--mca btl self,sm --mca smsc ^cma")
endif()
# A launch that takes longer has hung. LeakSanitizer's slow unwinder makes one take 25 times as long.
set(mpi_seconds 120)
if(SINGA_SANITIZE)
  set(mpi_seconds 1200)
endif()
configure_file(local-mpirun.in ${launcher} @ONLY)
configure_file(two-host-mpirun.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/two-host-mpirun @ONLY)

# Every process of a launch runs all tests of this program.
add_executable(singa-group-tests)
singa_configure(singa-group-tests)
singa_add_folders(singa-group-tests launched)
target_link_libraries(singa-group-tests PRIVATE singa-test-support)
add_dependencies(singa-group-tests singa-mpi)
foreach(processes 2 3)
  add_test(NAME group-of-${processes}
           COMMAND ${launcher} -n ${processes} $<TARGET_FILE:singa-group-tests> --gtest_brief=1)
endforeach()
