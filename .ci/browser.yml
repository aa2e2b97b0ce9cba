# The browser that the reports are opened in.
name: sidelight-browser
channels:
  - conda-forge
dependencies:
  - firefox
  - geckodriver
  # Firefox's package leaves these to the desktop.
  - alsa-lib
  - dbus
  - fonts-conda-forge
  - gtk3
