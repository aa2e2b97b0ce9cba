# For fetching cudnn-frontend's headers where the machine has no pip.
name: sidelight-pip
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
