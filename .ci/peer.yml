# The Python peer: interoperability tests and benchmarks compare against it.
name: sidelight-peer
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - torchvision
  - timm
  - transformers
  - safetensors
  - numpy
  - pillow
  - tifffile
  - imagecodecs
  - h5py
  - ffmpeg=*=lgpl_*
  - scikit-learn
  - jsonschema
  - mypy
  - pip
  # Conda's builds of the first two need another protobuf than its PyTorch does.
  - pip:
      - onnxruntime
      - tensorboard
      - selenium
      - ipykernel
      - nbclient
      - pandas
      - pytest
      - openpyxl
      - nibabel
      - pydicom
      - pyjpegls
      - pylibjpeg
      - pylibjpeg-libjpeg
      - pylibjpeg-openjpeg
      - openslide-bin
      - openslide-python
