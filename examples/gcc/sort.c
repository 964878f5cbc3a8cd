/* Sorts numbers by merging, and then looks numbers up by bisection. */
#include "measure.h"

static void sort(uint32_t *numbers, uint32_t *spare, int count) {
  if (count < 2) return;
  int half = count / 2, left = 0, right = half, at = 0;
  sort(numbers, spare, half);
  sort(numbers + half, spare, count - half);
  while (left < half && right < count)
    spare[at++] = numbers[right] < numbers[left] ? numbers[right++] : numbers[left++];
  while (left < half) spare[at++] = numbers[left++];
  for (int i = 0; i < at; i++) numbers[i] = spare[i];
}

static int place_of(const uint32_t *numbers, int count, uint32_t wanted) {
  int low = 0, high = count;
  while (low < high) {
    int middle = (low + high) / 2;
    if (numbers[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

static uint32_t work(int one) {
  int count = 130000 * one;
  uint32_t *numbers = malloc(4 * count), *spare = malloc(4 * count), sum = 0;
  for (int i = 0; i < count; i++) numbers[i] = next_random();
  sort(numbers, spare, count);
  for (int i = 0; i < count; i++) sum += place_of(numbers, count, next_random());
  return checksum(sum, numbers, 4 * count);
}
