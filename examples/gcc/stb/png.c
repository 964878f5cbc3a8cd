/* Writes a picture as a PNG, with stb_image_write. */
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#include <stb/stb_image_write.h>

#include "../measure.h"

static void take(void *sum, void *data, int size) { *(uint32_t *)sum = checksum(*(uint32_t *)sum, data, size); }

static uint32_t work(int one) {
  int side = 320 * one;
  uint32_t sum = 0;
  stbi_write_png_to_func(take, &sum, side, side, 4, new_picture(side), 4 * side);
  return sum;
}
