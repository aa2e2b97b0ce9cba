# Only for `./run wheel`. The oldest Python that the wheel supports gives the headers of the stable ABI.
name: sidelight-python
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - nanobind=2.12
  - patchelf=0.19
  - pyelftools
  - wheel
