/* Three loops of the kinds that programs spend their time in. Prints a checksum and its time.
   Its input sets the mix of work: kernel [SIDE PRODUCTS PASSES STARTS] */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void multiply(int n, const int32_t *a, const int32_t *b, int32_t *c) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

static void distances(int count, const float *x, const float *y, float *out) {
  for (int i = 0; i < count; i++) out[i] += sqrtf(x[i] * x[i] + y[i] * y[i]);
}

static uint32_t collatz(uint32_t count) {
  uint32_t steps = 0;
  for (uint32_t start = 1; start < count; start++)
    for (uint64_t n = start; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 256, count = n * n;
  int products = argc > 2 ? atoi(argv[2]) : 4;
  int passes = argc > 3 ? atoi(argv[3]) : 300;
  int starts = argc > 4 ? atoi(argv[4]) : 20000;
  int32_t *a = malloc(4 * count), *b = malloc(4 * count), *c = calloc(count, 4);
  float *x = malloc(4 * count), *y = malloc(4 * count), *out = calloc(count, 4);
  for (int i = 0; i < count; i++) {
    x[i] = a[i] = i % 61;
    y[i] = b[i] = i % 53;
  }
  clock_t began = clock();
  for (int round = 0; round < products; round++) multiply(n, a, b, c);
  for (int round = 0; round < passes; round++) distances(count, x, y, out);
  uint32_t sum = collatz(starts);
  double took = 1000.0 * (clock() - began) / CLOCKS_PER_SEC;
  for (int i = 0; i < count; i++) sum = 31 * sum + c[i] + (uint32_t)(out[i] / 64);
  printf("checksum: %u\nmilliseconds: %.3f\n", sum, took);
  return 0;
}
