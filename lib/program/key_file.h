/* Files of KEY = VALUE lines, as people save them, read into a structure by one table. */
#ifndef SW_PROGRAM_KEY_FILE_H
#define SW_PROGRAM_KEY_FILE_H

#include "lib/program/text_file.h"

#include <stdint.h>

#define SW_CONFIG_TEXT_SIZE 200
#define SW_CONFIG_MAX_BYTES 65536

/* Lists of words have each between two bars. A field is a uint64_t, unless it is text. */
struct sw_key {
    const char *name;
    const char *preset; /* NULL leaves the field alone */
    size_t offset;
    const char *expected;
    bool (*is_valid_text)(const char *text);         /* for text, */
    int (*parse)(const char *text, uint64_t *value); /* or for numbers, */
    uint64_t low;
    uint64_t high;
    const char *zero;    /* with words that mean 0 whatever the bounds; */
    const char *choices; /* or for one of some words, stored as its position */
};

/* Tables end with a NULL name. Case does not matter in a key, nor _ for -. */
const struct sw_key *sw_settings_find(const struct sw_key *keys, const char *name, GError **error);
void sw_settings_preset(const struct sw_key *keys, void *settings);
bool sw_settings_set(const struct sw_key *key, void *settings, const char *value, GError **error);

/* The word at a position in a list. The caller frees it. */
char *sw_settings_word(const char *choices, uint64_t position);

/* Calls `accept` once for each key that the text sets. `name` is only for messages. */
typedef bool sw_setting_visitor(const struct sw_key *key, const char *value, void *context,
                                GError **error);
bool sw_settings_parse(const struct sw_key *keys, const char *name, const char *text, size_t length,
                       sw_setting_visitor *accept, void *context, GError **error);

#endif
