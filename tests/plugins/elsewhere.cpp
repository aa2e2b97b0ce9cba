extern "C" __attribute__((visibility("default"))) int defined_elsewhere() {
  return 0;
}
