/* Counting the distinct words of a corpus. Added tokens are not words.
 * The pretokenizer has only steps that refuse no text. */
#ifndef HF_EXT_COUNT_H
#define HF_EXT_COUNT_H

#include "text/pretokenize.h"

typedef struct {
    Reader reader; /* first, so that a Reader pointer is also the Counter's */
    Lexicon words;
    Longs counts;
} Counter;

Counter *counter_new(void);
void counter_free(Counter *counter);
bool counter_add_text(Counter *counter, const Pretokenizer *pretokenizer, const uint8_t *text, size_t size,
                      Watch *watch);
bool counter_add_counter(Counter *counter, const Counter *other);

#endif
