/* Prints numbers and texts into a buffer, with stb_sprintf. */
#define STB_SPRINTF_IMPLEMENTATION
#define STB_SPRINTF_NOFLOAT
#include <stb/stb_sprintf.h>

#include "../measure.h"

static uint32_t work(int one) {
  char line[128];
  uint32_t sum = 0;
  for (int i = 0; i < 150000 * one; i++) {
    uint32_t number = next_random();
    int size = stbsp_snprintf(line, sizeof line, "%8d %-12s %'u %#010x", i, "an item" + i % 7, number, number);
    sum = checksum(sum, line, size);
  }
  return sum;
}
