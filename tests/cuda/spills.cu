// A kernel that must not build: 1024 threads leave each 64 registers, and it keeps 128 numbers.
__global__ void __launch_bounds__(1024) spills(volatile float* numbers) {
  float kept[128];
#pragma unroll
  for (int index = 0; index < 128; ++index) {
    kept[index] = numbers[index];
  }
#pragma unroll
  for (int index = 0; index < 128; ++index) {
    numbers[index] = kept[127 - index];
  }
}
