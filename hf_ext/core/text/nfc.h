/* Unicode's canonical composition (NFC), from tables that match the `tokenizers` library's. */
#ifndef HF_EXT_NFC_H
#define HF_EXT_NFC_H

#include "base/pairs.h"
#include "text/unicode.h"

/* One table holds it all. (a, b) gives the character that they compose to, and these three
 * stand-ins for b, which are not code points, give the facts about a. */
enum { FIRST_PART = CODE_POINTS, SECOND_PART, COMBINING_CLASS };

typedef struct {
    const uint8_t *classes;
    Pairs facts;
} Normalizer;

/* Where the first character that NFC may touch starts, from `at` on; else `size`. */
size_t find_unstable(const Normalizer *nfc, const uint8_t *text, size_t at, size_t size);
/* Replaces what `out` holds by the text in NFC. */
bool normalize(const Normalizer *nfc, const uint8_t *text, size_t size, Bytes *out);

#endif
