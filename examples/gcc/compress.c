/* Compresses a text by references to its earlier parts, as LZ77 does, and expands it again. */
#include "measure.h"

enum { WINDOW = 1 << 15, HASHES = 1 << 13, SHORTEST = 4, LONGEST = 255, TRIES = 16, WORDS = 900 };

static void write_text(uint8_t *text, int size) {
  static char words[WORDS][10];
  for (int word = 0; word < WORDS; word++)
    for (int i = 0, length = 2 + next_random() % 7; i < length; i++)
      words[word][i] = 'a' + next_random() % 26;
  for (int at = 0; at < size;) {
    int common = 1 + next_random() % WORDS;
    for (const char *letter = words[next_random() % common]; *letter && at < size; letter++)
      text[at++] = *letter;
    if (at < size) text[at++] = ' ';
  }
}

static int hash(const uint8_t *at) { return (at[0] * 7919 + at[1] * 251 + at[2] * 17 + at[3]) % HASHES; }

/* A reference is a zero, a length, and two bytes of distance. */
static int pack(const uint8_t *text, int size, uint8_t *packed) {
  static int latest[HASHES], earlier[WINDOW];
  int used = 0, covered = 0;
  for (int at = 0; at < size; at++) {
    int key = hash(text + at), length = 0, distance = 0, from = latest[key];
    earlier[at % WINDOW] = from;
    latest[key] = at;
    if (at < covered) continue;
    for (int try = 0; try < TRIES && from && at - from < WINDOW; try++, from = earlier[from % WINDOW]) {
      int same = 0;
      while (same < LONGEST && at + same < size && text[from + same] == text[at + same]) same++;
      if (same > length) length = same, distance = at - from;
    }
    if (length < SHORTEST) {
      packed[used++] = text[at];
      continue;
    }
    uint8_t reference[] = {0, length, distance >> 8, distance & 255};
    memcpy(packed + used, reference, 4);
    used += 4;
    covered = at + length;
  }
  return used;
}

static void expand(const uint8_t *packed, int size, uint8_t *text) {
  for (const uint8_t *end = packed + size; packed < end;) {
    if (*packed) {
      *text++ = *packed++;
      continue;
    }
    int distance = packed[2] << 8 | packed[3];
    for (int left = packed[1]; left; left--, text++) *text = text[-distance];
    packed += 4;
  }
}

static uint32_t work(int one) {
  int size = 1000000 * one;
  uint8_t *text = calloc(size + SHORTEST, 1), *packed = malloc(size), *again = calloc(size, 1);
  write_text(text, size);
  int used = pack(text, size, packed);
  expand(packed, used, again);
  if (memcmp(text, again, size)) abort();
  return checksum(0, packed, used);
}
