/*
 * A translator's options. glusterd passes them through unchecked. Each is declared once, as a row
 * of its translator's table, from which docs/reference/options.md is made too.
 */
#ifndef SW_XLATORS_COMMON_OPTIONS_H
#define SW_XLATORS_COMMON_OPTIONS_H

#include "xlators/common/gluster.h"

struct sw_option {
    const char *key;
    const char *default_text; /* NULL if `spillway enable` must set it */
    const char *description;

    /* NULL for text, which the translator reads itself with sw_translator_option. */
    int (*parse)(const char *text, uint64_t *value);
    size_t field; /* SW_FIELD of the translator's state, which receives the value */

    const char *least; /* as an admin would type them; NULL for no bound */
    const char *most;
    bool at_start_only; /* a change waits for the brick's next start */
};

/* The offset of a member that is an _Atomic uint64_t. Any other type does not compile. */
#define SW_FIELD(type, member)                                                                     \
    _Generic(&((type *)NULL)->member, _Atomic uint64_t * : offsetof(type, member))

/* The value in the dictionary, else the default in the table if there is one, else "". */
const char *sw_option_value(const struct sw_option *table, dict_t *dict, const char *key);

/*
 * Stores the values in this->private. A bad one is logged, and leaves its field as it was; or at
 * its default, when starting.
 */
void sw_options_store(xlator_t *this, const struct sw_option *table, dict_t *dict, bool starting);

/* Any of Gluster's words for on and off. */
int sw_parse_switch(const char *text, uint64_t *value);

/* An option of the storage/posix at the bottom of the graph, or "". */
const char *sw_posix_option(xlator_t *this, const char *key);

#endif
