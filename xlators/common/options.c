#include "xlators/common/options.h"

const char *
sw_option_text(const struct volume_options *table, dict_t *dict, const char *key)
{
    const data_t *value = dict ? dict_get(dict, (char *)key) : NULL;

    if (value)
        return value->data;
    while (table && table->key[0] && strcmp(table->key[0], key) != 0)
        table++;
    return table && table->default_value ? table->default_value : "";
}

void
sw_options_apply(xlator_t *this, const struct volume_options *table, dict_t *dict,
                 const struct sw_setting *settings, size_t count, bool starting)
{
    for (const struct sw_setting *setting = settings; setting < settings + count; setting++) {
        const char *text = sw_option_text(table, dict, setting->key);
        uint64_t value;

        if (setting->parse(text, &value) == 0 && value >= setting->low && value <= setting->high) {
            *setting->value = value;
            continue;
        }
        gf_log(this->name, GF_LOG_ERROR, "ignoring option %s: \"%s\" is not a valid value",
               setting->key, text);
        if (starting && setting->parse(sw_option_text(table, NULL, setting->key), &value) == 0)
            *setting->value = value;
    }
}

const char *
sw_posix_option(xlator_t *this, const char *key)
{
    while (this->children)
        this = FIRST_CHILD(this);
    return strcmp(this->type, "storage/posix") == 0 ? sw_option_text(NULL, this->options, key) : "";
}

int
sw_parse_switch(const char *text, uint64_t *value)
{
    gf_boolean_t on = false;
    int rc = gf_string2boolean(text, &on);

    *value = on;
    return rc;
}
