# The CUDA back end's source once more, compiled for the host under AddressSanitizer. This folder
# supplies CUDA's runtime, cuBLAS, NCCL, and the calls of cuDNN that need a GPU.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
                OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR NOT IS_ABSOLUTE "${asan}")
  message(WARNING "The CUDA stand-ins need GCC with libasan, so their tests are left out")
  return()
endif()

set(source ${PROJECT_SOURCE_DIR}/src/core/device/cuda)
file(GLOB back_end CONFIGURE_DEPENDS ${source}/*.cu ${source}/*.cc)
list(REMOVE_ITEM back_end ${source}/module.cc)
singa_write_unit(back_end.cc ${back_end})

add_library(singa-cuda-standins MODULE ${CMAKE_CURRENT_BINARY_DIR}/back_end.cc)
singa_configure(singa-cuda-standins)
singa_add_folders(singa-cuda-standins .)
set(sanitizers -fsanitize=address,alignment,bounds -fno-sanitize-recover=all)
# AddressSanitizer cannot follow the fibers' stacks; `bounds` watches the arrays there.
target_compile_options(singa-cuda-standins PRIVATE -O1 -g1 ${sanitizers} --param=asan-stack=0)
target_link_options(singa-cuda-standins PRIVATE ${sanitizers} LINKER:-Bsymbolic)
target_include_directories(singa-cuda-standins PRIVATE .)  # Its intrinsics.h is found first.
target_include_directories(singa-cuda-standins SYSTEM PRIVATE ${CUBLAS_INCLUDE_DIR})
target_link_libraries(singa-cuda-standins PRIVATE singa singa_cuda_settings)
# It is for GCC alone, so clang-tidy is not shown it.
set_target_properties(singa-cuda-standins PROPERTIES EXPORT_COMPILE_COMMANDS OFF
  CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)

configure_file(on-standins.in on-standins.in @ONLY)
file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/on-standins
     INPUT ${CMAKE_CURRENT_BINARY_DIR}/on-standins.in USE_SOURCE_PERMISSIONS)
add_test(NAME cuda-standins COMMAND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/on-standins
         $<TARGET_FILE:singa-tests> --gtest_brief=1 --gtest_filter=*/cuda_*:Cuda*:Platforms.*)
