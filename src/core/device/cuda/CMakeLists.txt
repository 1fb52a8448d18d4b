# What the module shares with its second build, on the tests' stand-ins.
add_library(singa_cuda_settings INTERFACE)
target_include_directories(singa_cuda_settings INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(singa_cuda_settings SYSTEM INTERFACE
  $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(singa_cuda_settings INTERFACE SINGA_VERSION="${PROJECT_VERSION}")
target_link_libraries(singa_cuda_settings INTERFACE singa_cudnn ${CMAKE_DL_LIBS})
target_link_options(singa_cuda_settings INTERFACE LINKER:--no-undefined)
if(SINGA_HAS_NCCL)
  target_include_directories(singa_cuda_settings SYSTEM INTERFACE ${NCCL_INCLUDE_DIR})
  target_compile_definitions(singa_cuda_settings INTERFACE SINGA_HAS_NCCL)
endif()

file(GLOB kernels CONFIGURE_DEPENDS *.cu)
if(SINGA_UNITY)
  singa_write_unit(kernels.cu ${kernels})
  set(kernels ${CMAKE_CURRENT_BINARY_DIR}/kernels.cu)
endif()
# A target of their own, because CMake 3.25 cannot ask nvcc for C++20. Warnings are always errors:
# nvcc only warns of a host function that a kernel calls, and the kernel then stores garbage.
add_library(singa-cuda-kernels OBJECT ${kernels})
target_compile_options(singa-cuda-kernels PRIVATE -std=c++20 "SHELL:-Werror all-warnings")
# fmt 9 turns constexpr off for nvcc, and then does not compile as C++20.
target_compile_definitions(singa-cuda-kernels PRIVATE FMT_USE_CONSTEXPR=1)
# Any other value makes CMake add a -std of its own.
set_target_properties(singa-cuda-kernels PROPERTIES CUDA_EXTENSIONS ${CMAKE_CUDA_EXTENSIONS_COMPUTED_DEFAULT})
target_link_libraries(singa-cuda-kernels PRIVATE singa_cuda_settings)

add_library(singa-cuda MODULE)
singa_configure(singa-cuda)
singa_add_folders(singa-cuda .)
target_compile_options(singa-cuda PRIVATE $<$<CONFIG:Release>:-O2>)
target_link_libraries(singa-cuda PRIVATE singa-cuda-kernels singa singa_cuda_settings singa_cublas singa_cublasLt)
set_target_properties(singa-cuda singa-cuda-kernels PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
set_target_properties(singa-cuda PROPERTIES
  OUTPUT_NAME singa-like-cuda INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS singa-cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})

if(SINGA_HAS_NVIDIA_DRIVER)  # Elsewhere the program has no use for it, and need not wait.
  add_dependencies(singa-like singa-cuda)
endif()
