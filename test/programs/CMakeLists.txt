# Tests that are whole programs, written as a user would.
add_executable(singa-cifar-calls cifar_calls.cc)
singa_configure(singa-cifar-calls)
target_compile_options(singa-cifar-calls PRIVATE -O0)
target_link_libraries(singa-cifar-calls PRIVATE singa::singa)
add_test(NAME cifar-calls COMMAND singa-cifar-calls)
if(TARGET singa-cuda-standins)
  add_test(NAME cifar-calls-standins
           COMMAND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/on-standins $<TARGET_FILE:singa-cifar-calls> -gpu)
endif()

add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh ${CMAKE_COMMAND}
         ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} $<TARGET_NAME_IF_EXISTS:singa-cuda>)
set_tests_properties(package PROPERTIES
  ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
