#include "cli/problems.h"

void
problems_add(json_t *problems, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(json_t) problem =
        g_utf8_validate(raw, -1, NULL) ? json_string(raw) : sw_json_printable(raw);

    for (size_t i = 0; i < json_array_size(problems); i++) {
        if (json_equal(json_array_get(problems, i), problem))
            return;
    }
    json_array_append(problems, problem);
}

char *
problems_format(const json_t *problems)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < json_array_size(problems); i++)
        g_string_append_printf(text, "\n  - %s", json_string_value(json_array_get(problems, i)));
    return g_string_free(text, FALSE);
}
