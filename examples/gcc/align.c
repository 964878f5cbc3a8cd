/* Finds the best local alignment of two strands of DNA, by Smith and Waterman's method. */
#include "measure.h"

enum { MATCH = 2, MISMATCH = -3, GAP = -4 };

static int larger(int a, int b) { return a > b ? a : b; }

static uint32_t work(int one) {
  int length = 3500 * one, best = 0;
  char *first = malloc(length), *second = malloc(length);
  for (int i = 0; i < length; i++) first[i] = "ACGT"[next_random() % 4];
  for (int i = 0; i < length; i++)
    second[i] = next_random() % 5 ? first[(i + i / 200) % length] : "ACGT"[next_random() % 4];

  int *above = calloc(length + 1, sizeof(int)), *row = calloc(length + 1, sizeof(int));
  for (int i = 0; i < length; i++) {
    for (int j = 0; j < length; j++) {
      int paired = above[j] + (first[i] == second[j] ? MATCH : MISMATCH);
      row[j + 1] = larger(larger(paired, 0), above[j + 1] + GAP);
    }
    for (int j = 0; j < length; j++) {
      row[j + 1] = larger(row[j + 1], row[j] + GAP);
      best = larger(best, row[j + 1]);
    }
    int *spare = above;
    above = row;
    row = spare;
  }
  return checksum(best, above, (length + 1) * sizeof(int));
}
