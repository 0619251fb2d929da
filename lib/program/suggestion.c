#include "lib/program/suggestion.h"

#include <glib.h>
#include <string.h>

#define COMPARED 48 /* bytes; no valid word is longer */

/* Two letters that have changed places count as one edit. */
static size_t
edits(const char *a, const char *b)
{
    size_t rows = strnlen(a, COMPARED);
    size_t columns = strnlen(b, COMPARED);
    size_t cost[COMPARED + 1][COMPARED + 1] = {{0}};

    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t least = i + j;

            if (i > 0 && j > 0)
                least = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                            cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    }
    return cost[rows][columns];
}

void
sw_suggestion_offer(struct sw_suggestion *spelling, const char *word)
{
    g_autofree char *typed = g_ascii_strdown(spelling->typed, -1);
    g_autofree char *lower = g_ascii_strdown(word, -1);
    size_t distance = edits(typed, lower);

    /* As with "rate" for "demotion-rate": a part that was left out is one mistake, not many. */
    if (strlen(typed) > 3 && (strstr(lower, typed) || strstr(typed, lower)))
        distance = MIN(distance, 2 + distance / 8);
    if (!spelling->nearest || distance < spelling->distance) {
        spelling->nearest = word;
        spelling->distance = distance;
    }
}
