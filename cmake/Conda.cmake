# A conda environment's compiler has a C library of its own, which the system's headers do not suit.
# So with that compiler the environment is searched first, and the system's headers not at all.
cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compiler_folder)
cmake_path(GET compiler_folder PARENT_PATH compiler_prefix)
if(IS_DIRECTORY ${compiler_prefix}/conda-meta)
  list(APPEND CMAKE_PREFIX_PATH ${compiler_prefix})
  list(APPEND CMAKE_IGNORE_PATH /usr/include /usr/include/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
endif()
