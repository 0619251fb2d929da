#include "xlators/common/options.h"

const char *
sw_option_value(const struct sw_option *table, dict_t *dict, const char *key)
{
    const data_t *value = dict ? dict_get(dict, (char *)key) : NULL;

    if (value)
        return value->data;
    while (table && table->key && strcmp(table->key, key) != 0)
        table++;
    return table && table->default_text ? table->default_text : "";
}

static bool
store(xlator_t *this, const struct sw_option *option, const char *text)
{
    uint64_t value;
    uint64_t least = 0;
    uint64_t most = UINT64_MAX;

    if (!text || option->parse(text, &value) != 0 ||
        (option->least && option->parse(option->least, &least) != 0) ||
        (option->most && option->parse(option->most, &most) != 0) || value < least || value > most)
        return false;
    *(_Atomic uint64_t *)((char *)this->private + option->field) = value;
    return true;
}

void
sw_options_store(xlator_t *this, const struct sw_option *table, dict_t *dict, bool starting)
{
    for (const struct sw_option *option = table; option && option->key; option++) {
        const char *text = sw_option_value(table, dict, option->key);

        if (!option->parse || (option->at_start_only && !starting) || store(this, option, text))
            continue;
        sw_log(this, ERROR, SW_LOG_BAD_OPTION, "ignoring option %s: \"%s\" is not a valid value",
               option->key, text);
        if (starting)
            (void)store(this, option, option->default_text);
    }
}

const char *
sw_posix_option(xlator_t *this, const char *key)
{
    while (this->children)
        this = FIRST_CHILD(this);
    return strcmp(this->type, "storage/posix") == 0 ? sw_option_value(NULL, this->options, key)
                                                    : "";
}

int
sw_parse_switch(const char *text, uint64_t *value)
{
    gf_boolean_t on = false;
    int rc = gf_string2boolean(text, &on);

    *value = on;
    return rc;
}
