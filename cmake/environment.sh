# shellcheck shell=bash
# Creates conda environments without root. Sourced by ./run and .ci/run.

# Not in the checkout: g++ breaks when its own path has a space.
sidelight_cache=${SIDELIGHT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sidelight}

micromamba_release=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0
micromamba_sha256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3

fail() {
  echo "error: $*" >&2
  exit 1
}

# fetch_checked URL SHA256 DESTINATION: the file appears only if its checksum is right.
fetch_checked() {
  local url=$1 expected=$2 destination=$3
  local partial=$destination.partial.$$
  mkdir -p "$(dirname "$destination")"
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --output "$partial" "$url"
  elif command -v wget >/dev/null; then
    wget --quiet --output-document "$partial" "$url"
  else
    fail "neither curl nor wget is installed; install one of them, or micromamba"
  fi || {
    rm -f "$partial"
    fail "could not download $url; check the network, or install micromamba, mamba or conda"
  }
  local actual
  actual=$(sha256sum <"$partial" | cut -d' ' -f1)
  if [ "$actual" != "$expected" ]; then
    rm -f "$partial"
    fail "$url has SHA-256 $actual, not $expected; it was not used"
  fi
  chmod +x "$partial"
  mv "$partial" "$destination"
}

# Prints the path of a conda-compatible installer, fetching micromamba if there is none.
find_installer() {
  local candidate fetched=$sidelight_cache/bin/micromamba
  # After `conda init` the commands are shell functions, and only these variables reach a script.
  for candidate in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}" "$fetched"; do
    if [ -n "$candidate" ] && command -v "$candidate"; then
      return
    fi
  done
  [ "$(uname -sm)" = "Linux x86_64" ] || fail "install micromamba, mamba or conda first"
  echo "Fetching micromamba" >&2
  fetch_checked "$micromamba_release/micromamba-linux-64" "$micromamba_sha256" "$fetched"
  echo "$fetched"
}

# environment_prefix FILE: it is named after the file's content, so a changed pin gives a new environment.
environment_prefix() {
  echo "$sidelight_cache/$(basename "$1" .yml)-$(sha256sum <"$1" | cut -c1-12)"
}

# ensure_environment FILE: prints the prefix of that environment, creating it if need be.
ensure_environment() {
  local file=$1 prefix installer
  prefix=$(environment_prefix "$file")
  case $prefix in
    *[[:space:]]*) fail "g++ cannot run from '$prefix'; set SIDELIGHT_CACHE to a path without spaces" ;;
  esac
  if [ ! -e "$prefix/.complete" ]; then
    installer=$(find_installer) || exit 1
    echo "Creating $prefix from $(basename "$file") (once)" >&2
    rm -rf "$prefix"
    # An old NVIDIA driver would otherwise fail the solve, though nothing here needs one.
    CONDA_OVERRIDE_CUDA="" CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
      MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$sidelight_cache/mamba} \
      "$installer" env create --quiet --prefix "$prefix" --file "$file" >&2 ||
      fail "$installer could not create the environment in $file"
    touch "$prefix/.complete"
  fi
  echo "$prefix"
}
