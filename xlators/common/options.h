/* Reading options, which glusterd passes through unchecked. */
#ifndef SW_XLATORS_COMMON_OPTIONS_H
#define SW_XLATORS_COMMON_OPTIONS_H

#include "xlators/common/gluster.h"

/* A number that changes at run time. */
struct sw_setting {
    const char *key;
    int (*parse)(const char *text, uint64_t *value);
    uint64_t low;
    uint64_t high;
    _Atomic uint64_t *value;
};

/* The value in the dictionary, else the default in the table if there is one, else "". */
const char *sw_option_text(const struct volume_options *table, dict_t *dict, const char *key);

/* A bad value is logged, and leaves the setting as it was; or at its default, when starting. */
void sw_options_apply(xlator_t *this, const struct volume_options *table, dict_t *dict,
                      const struct sw_setting *settings, size_t count, bool starting);

/* Any of Gluster's words for on and off. */
int sw_parse_switch(const char *text, uint64_t *value);

/* An option of the storage/posix at the bottom of the graph, or "". */
const char *sw_posix_option(xlator_t *this, const char *key);

#endif
