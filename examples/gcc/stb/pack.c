/* Packs rectangles into an atlas, with stb_rect_pack. */
#define STB_RECT_PACK_IMPLEMENTATION
#include <stb/stb_rect_pack.h>

#include "../measure.h"

enum { SIDE = 4096 };

static uint32_t work(int one) {
  static stbrp_node nodes[SIDE];
  int count = 9000 * one;
  stbrp_context atlas;
  stbrp_init_target(&atlas, SIDE, SIDE, nodes, SIDE);
  uint32_t sum = 0;
  for (int i = 0; i < count; i++) {
    stbrp_rect rectangle = {.w = 4 + next_random() % 40};
    rectangle.h = 4 + next_random() % 40;
    stbrp_pack_rects(&atlas, &rectangle, 1);
    sum = 31 * sum + rectangle.x * SIDE + rectangle.y;
  }
  return sum;
}
