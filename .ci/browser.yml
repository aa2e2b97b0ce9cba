# The browser that the reports are opened in.
name: sidelight-browser
channels:
  - conda-forge
dependencies:
  - firefox
  - geckodriver
