/* Splits C code into tokens, with stb_c_lexer. */
#include "../measure.h"

#define STB_C_LEXER_IMPLEMENTATION
#include <stb/stb_c_lexer.h>

static uint32_t work(int one) {
  static const char *pieces[] = {"count ", "+= ", "next_item(", "4096", "); ", "/* why */ ",
                                 "\"a text\\n\" ", "if (", "<< ", "{\n", "}\n", "->size "};
  int size = 2000000 * one;
  char *code = calloc(size + 32, 1), *end = code, texts[256];
  while (end < code + size) end = stpcpy(end, pieces[next_random() % 12]);
  stb_lexer lexer;
  stb_c_lexer_init(&lexer, code, end, texts, sizeof texts);
  uint32_t sum = 0;
  while (stb_c_lexer_get_token(&lexer)) sum = 31 * sum + lexer.token;
  return sum;
}
