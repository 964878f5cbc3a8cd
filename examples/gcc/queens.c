/* Counts the ways to put twelve queens on a board so that none attacks another, by backtracking. */
#include "measure.h"

enum { MOST = 32 };
static char file_taken[MOST], rising_taken[2 * MOST], falling_taken[2 * MOST];

static void mark(int side, int rank, int file, char taken) {
  file_taken[file] = rising_taken[rank + file] = falling_taken[side + rank - file] = taken;
}

static int is_free(int side, int rank, int file) {
  return !file_taken[file] && !rising_taken[rank + file] && !falling_taken[side + rank - file];
}

static uint32_t count(int side, int rank) {
  if (rank == side) return 1;
  uint32_t ways = 0;
  for (int file = 0; file < side; file++) {
    if (!is_free(side, rank, file)) continue;
    mark(side, rank, file, 1);
    ways += count(side, rank + 1);
    mark(side, rank, file, 0);
  }
  return ways;
}

static uint32_t work(int one) { return count(11 + one, 0); }
