# conda-forge's current compiler and libraries, for a build that needs neither root nor Debian.
name: singa-like
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - make
  - ccache
  - cli11
  - fmt
  - glog
  - howardhinnant_date
  - libcurl
  - libhwy
  - libjpeg-turbo
  - libpng
  - libprotobuf
  - libutf8proc
  - nlohmann_json
  - pcre2
  - zlib
  # Training in several processes.
  - openmpi
  # The Python package.
  - python
  - numpy
  - pip
  - swig
  # The tests.
  - gmock
  - gtest
  - pandas
  - pkg-config
  - pytest
  - safetensors
  - scikit-learn
  - scipy
