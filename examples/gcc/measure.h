/* What the programs share. Each defines `work`, which returns a checksum of all that it computed. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static uint32_t work(int one); /* `one` is 1, but the compiler cannot know that */

static uint32_t random_state = 2463534242u;

static inline uint32_t next_random(void) {
  random_state ^= random_state << 13;
  random_state ^= random_state >> 17;
  return random_state ^= random_state << 5;
}

static inline uint32_t checksum(uint32_t sum, const void *data, size_t size) {
  for (size_t i = 0; i < size; i++) sum = 31 * sum + ((const uint8_t *)data)[i];
  return sum;
}

/* An RGBA picture of slopes and some noise. */
static inline uint8_t *new_picture(int side) {
  uint8_t *pixels = malloc(4 * side * side);
  for (int i = 0; i < 4 * side * side; i++) {
    int channel = i % 4, x = i / 4 % side, y = i / 4 / side;
    pixels[i] = channel == 3 ? 255 : (x * (channel + 1) + y * (3 - channel)) / 4 + next_random() % 8;
  }
  return pixels;
}

int main(int argc, char **argv) {
  clock_t began = clock();
  uint32_t sum = work(argc);
  printf("checksum: %u\nmilliseconds: %.3f\n", sum, 1000.0 * (clock() - began) / CLOCKS_PER_SEC);
  return 0;
}
