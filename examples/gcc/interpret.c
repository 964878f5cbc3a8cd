/* Interprets the bytecode of a stack machine, which counts primes by trial division. */
#include "measure.h"

enum { PUSH, LOAD, STORE, ADD, MULTIPLY, REMAINDER, AT_MOST, JUMP, JUMP_IF_ZERO, HALT };
enum { LIMIT, NUMBER, DIVISOR, PRIMES, VARIABLES };
enum { NEXT = 0, TRY = 18, FOUND = 44, END = 53 }; /* places in the code */

int code[] = {
    /* NEXT */
    LOAD, NUMBER, PUSH, 1, ADD, STORE, NUMBER,
    LOAD, NUMBER, LOAD, LIMIT, AT_MOST, JUMP_IF_ZERO, END,
    PUSH, 2, STORE, DIVISOR,
    /* TRY */
    LOAD, DIVISOR, LOAD, DIVISOR, MULTIPLY, LOAD, NUMBER, AT_MOST, JUMP_IF_ZERO, FOUND,
    LOAD, NUMBER, LOAD, DIVISOR, REMAINDER, JUMP_IF_ZERO, NEXT,
    LOAD, DIVISOR, PUSH, 1, ADD, STORE, DIVISOR, JUMP, TRY,
    /* FOUND */
    LOAD, PRIMES, PUSH, 1, ADD, STORE, PRIMES, JUMP, NEXT,
    /* END */
    HALT};

static void run(int *variables) {
  int stack[8], top = -1;
  for (int at = 0;;) switch (code[at++]) {
      case PUSH: stack[++top] = code[at++]; break;
      case LOAD: stack[++top] = variables[code[at++]]; break;
      case STORE: variables[code[at++]] = stack[top--]; break;
      case ADD: top--, stack[top] += stack[top + 1]; break;
      case MULTIPLY: top--, stack[top] *= stack[top + 1]; break;
      case REMAINDER: top--, stack[top] %= stack[top + 1]; break;
      case AT_MOST: top--, stack[top] = stack[top] <= stack[top + 1]; break;
      case JUMP: at = code[at]; break;
      case JUMP_IF_ZERO: at = stack[top--] ? at + 1 : code[at]; break;
      default: return;
    }
}

static uint32_t work(int one) {
  int variables[VARIABLES] = {[LIMIT] = 50000 * one, [NUMBER] = 1};
  run(variables);
  return variables[PRIMES];
}
