name: sidelight
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=15.3
  - sysroot_linux-64=2.28
  - binutils=2.46
  - cmake=4.4
  - ninja=1.13
  - onednn=3.13.4=omp_*
  - libhwy=1.4
  - fmt=12.2
  - tomlplusplus=3.3
  - libboost-devel=1.91
  - catch2=3.16
  - cli11=2.7
  - indicators=2.3
  - nlohmann_json=3.12
  - libjpeg-turbo=3.2
  - libpng=1.6
  - libtiff=4.7
  - hdf5=2.2.*=nompi_*
  - pugixml=1.15
  - zlib=1.3
  - libarchive=3.8.*=lgpl_*
  - libcurl=8.23
  - openssl=3
