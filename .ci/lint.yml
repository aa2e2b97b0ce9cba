# Formatters, linters and type checkers.
name: sidelight-lint
channels:
  - conda-forge
dependencies:
  - clang-tools=22.1
  - clang-format=22.1
  # For the built-in headers that clang-tidy needs.
  - clang-22=22.1
  - ruff
  - shellcheck
