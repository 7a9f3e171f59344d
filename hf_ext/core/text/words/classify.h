/* Sorting 64 bytes into classes at once, with the processor's vector instructions. */
#ifndef HF_EXT_CLASSIFY_H
#define HF_EXT_CLASSIFY_H

#include <stddef.h>
#include <stdint.h>

enum { WINDOW = 64, MOST_INSTRUCTION_SETS = 2 };

/* Bit i of each mask speaks of byte i. A classifier knows the ASCII members of a class only. */
typedef struct {
    uint64_t letter, number, space;
    uint64_t blank;   /* U+0020 alone */
    uint64_t newline; /* \r and \n */
    uint64_t apostrophe;
    uint64_t non_ascii, continuation;
} Masks;

typedef void (*Classifier)(const uint8_t *window, Masks *masks);

typedef struct {
    const char *name;
    Classifier classify;
} InstructionSet;

/* Writes those that this processor has, fastest first, and returns their number. */
size_t find_instruction_sets(InstructionSet *found);

#endif
