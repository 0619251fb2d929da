/* What a mistyped word was probably meant to be. */
#ifndef SW_PROGRAM_SUGGESTION_H
#define SW_PROGRAM_SUGGESTION_H

#include <stddef.h>

/* Starts as {typed}. It borrows the words. */
struct sw_suggestion {
    const char *typed;
    const char *nearest;
    size_t distance;
};

/* Keeps the word if it takes fewer edits than any before it. Case does not matter. */
void sw_suggestion_offer(struct sw_suggestion *spelling, const char *word);

#endif
