/* Plays Conway's Game of Life on a board with a dead rim. */
#include "measure.h"

static void step(int side, const uint8_t *now, uint8_t *next) {
  for (int y = 1; y < side - 1; y++)
    for (int x = 1; x < side - 1; x++) {
      int alive = 0; /* in the square of nine */
      for (int down = -1; down <= 1; down++)
        for (int right = -1; right <= 1; right++) alive += now[(y + down) * side + x + right];
      next[y * side + x] = (alive == 3) | ((alive == 4) & now[y * side + x]);
    }
}

static uint32_t work(int one) {
  int side = 256 * one;
  uint8_t *even = calloc(side, side), *odd = calloc(side, side);
  for (int y = 1; y < side - 1; y++)
    for (int x = 1; x < side - 1; x++) even[y * side + x] = next_random() % 3 == 0;
  for (int round = 0; round < 40; round++) {
    step(side, even, odd);
    step(side, odd, even);
  }
  return checksum(0, even, side * side);
}
