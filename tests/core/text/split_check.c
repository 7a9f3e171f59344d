/* Holds each vector splitter against the scalar one, without Python, so that it can run under qemu.
 * Arguments: each pattern's class table in one file, and a file of texts, each ended by the byte FF. */
#include <stdio.h>

#include "text/words/split.h"

enum { LARGEST_FILE = 1 << 24, WANTED = 100 };

static size_t read_file(const char *path, uint8_t *bytes) {
    FILE *file = fopen(path, "rb");
    size_t size = fread(bytes, 1, LARGEST_FILE, file);
    fclose(file);
    return size;
}

/* The number of words, or -1 if the two ways differ. */
static long compare(const Splitter *splitter, const uint8_t *text, size_t size) {
    const Splitter scalar = {splitter->classes, splitter->pattern, NULL, splitter->glue};
    static Words many, one;
    long words = 0;
    for (size_t at = 0, scalar_at = 0; at < size;) {
        size_t covered = split_words(splitter, text + at, size - at, WANTED, &many);
        for (size_t i = 0; i < many.count; i++, words++) {
            size_t start = scalar_at;
            scalar_at += split_words(&scalar, text + start, size - start, 1, &one);
            if (start + one.starts[0] != at + many.starts[i] || scalar_at != at + many.ends[i]) return -1;
        }
        at += covered;
    }
    return words;
}

int main(int argc, char **argv) {
    static uint8_t classes[LARGEST_FILE], texts[LARGEST_FILE], glue[256];
    if (argc != 3 || read_file(argv[1], classes) != PATTERN_COUNT * CODE_POINTS) return 2;
    size_t size = read_file(argv[2], texts);
    InstructionSet sets[MOST_INSTRUCTION_SETS];
    for (size_t set = find_instruction_sets(sets); set--;) {
        long total = 0;
        for (Pattern pattern = 0; pattern < PATTERN_COUNT; pattern++) {
            Splitter splitter = {classes + pattern * CODE_POINTS, pattern, sets[set].classify, glue};
            for (uint8_t *text = texts, *end; (end = memchr(text, 0xFF, texts + size - text));
                 text = end + 1) {
                long words = compare(&splitter, text, (size_t)(end - text));
                if (words < 0) return printf("pattern %d differs at byte %td\n", pattern, text - texts), 1;
                total += words;
            }
        }
        printf("%s %ld\n", sets[set].name, total);
    }
    return 0;
}
