/* Reads files of KEY = VALUE lines into a structure, as a table of keys describes. */
#ifndef SW_PROGRAM_KEY_FILE_H
#define SW_PROGRAM_KEY_FILE_H

#include "lib/program/text_file.h"

#include <stdint.h>

#define SW_CONFIG_TEXT_SIZE 200
#define SW_CONFIG_MAX_BYTES 65536

/*
 * One key. Its field is text if is_valid_text is set. Otherwise it is a uint64_t, which holds the
 * position of one of `choices`, or a number that `parse` reads. Lists of words look like "|a|b|".
 */
struct sw_key {
    const char *name;
    const char *preset;   /* the default, as it would be typed; NULL leaves the field alone */
    size_t offset;        /* of the field */
    const char *expected; /* the valid values, in words that complete "must be ..." */
    bool (*is_valid_text)(const char *text);
    int (*parse)(const char *text, uint64_t *value);
    uint64_t low;
    uint64_t high;
    const char *zero; /* words that mean 0, whatever the bounds */
    const char *choices;
    const char *section; /* in the documentation, the heading that starts at this key; or NULL */
    const char *help;
};

/* Tables end with a NULL name. Case does not matter in a key, nor _ for -. */
const struct sw_key *sw_key_file_find(const struct sw_key *keys, const char *name, GError **error);
void sw_key_file_preset(const struct sw_key *keys, void *settings);
bool sw_key_file_set(const struct sw_key *key, void *settings, const char *value, GError **error);

/* The word at a position in a list. The caller frees it. */
char *sw_key_file_word(const char *choices, uint64_t position);

/* Calls `accept` once for each key that the text sets. `name` is only for messages. */
typedef bool sw_setting_visitor(const struct sw_key *key, const char *value, void *context,
                                GError **error);
bool sw_key_file_parse(const struct sw_key *keys, const char *name, const char *text, size_t length,
                       sw_setting_visitor *accept, void *context, GError **error);

#endif
