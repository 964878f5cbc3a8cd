/* Compresses a texture for a graphics card, with stb_dxt. */
#include "../measure.h"

#define STB_DXT_IMPLEMENTATION
#define STB_DXT_STATIC
#include <stb/stb_dxt.h>

static uint32_t work(int one) {
  int side = 900 * one;
  uint8_t *pixels = new_picture(side), block[16];
  uint32_t sum = 0;
  for (int at = 0; at < 4 * side * side; at += 64) {
    stb_compress_dxt_block(block, pixels + at, 1, STB_DXT_HIGHQUAL);
    sum = checksum(sum, block, sizeof block);
  }
  return sum;
}
