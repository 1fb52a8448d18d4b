# Tests are compiled with little optimisation, to build fast.
add_library(singa-test-support OBJECT)
singa_configure(singa-test-support)
singa_add_folders(singa-test-support support)
target_compile_options(singa-test-support PUBLIC -O0)
target_include_directories(singa-test-support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(singa-test-support PUBLIC SINGA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(singa-test-support PUBLIC singa-check GTest::gmock_main)

add_subdirectory(compat)

# One program holds nearly all of them.
add_executable(singa-tests)
singa_configure(singa-tests)
singa_add_folders(singa-tests core/device model model/layer)
target_link_libraries(singa-tests PRIVATE singa-test-support)

# An emulator is slow, and cannot start other programs. It runs those that test the arithmetic, in parts.
if(CMAKE_CROSSCOMPILING)
  foreach(part RANGE 6)
    # qemu-user ignores a limit on the address space.
    add_test(NAME part-${part} COMMAND singa-tests --gtest_brief=1 --gtest_filter=-Footprint.ObeysUlimit)
    set_tests_properties(part-${part} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=7;GTEST_SHARD_INDEX=${part}")
  endforeach()
  return()
endif()

singa_add_folders(singa-tests core io data data/array data/image data/libsvm data/mask data/table data/text serve job
                  convert convert/caffe convert/onnx train train/report check cli cuda group property)
target_link_libraries(singa-tests PRIVATE ZLIB::ZLIB JPEG::JPEG PNG::PNG nlohmann_json::nlohmann_json)
add_dependencies(singa-tests singa-like)

add_test(NAME all COMMAND singa-tests --gtest_brief=1)

add_executable(singa-allocation-tests allocation/evaluator_test.cc)
singa_configure(singa-allocation-tests)
target_compile_options(singa-allocation-tests PRIVATE -O0)
target_include_directories(singa-allocation-tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(singa-allocation-tests PRIVATE singa GTest::gtest_main)
add_test(NAME allocation COMMAND singa-allocation-tests --gtest_brief=1)

add_subdirectory(cuda)
add_subdirectory(fuzz)
add_subdirectory(group)
add_subdirectory(programs)
