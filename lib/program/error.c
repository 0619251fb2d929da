#include "lib/program/error.h"

bool
sw_fail(GError **error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(
        error, g_error_new_valist(g_quark_from_static_string("spillway"), 0, format, arguments));
    va_end(arguments);
    return false;
}

char *
sw_printable(const char *text)
{
    GString *result = g_string_new(NULL);

    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);

        if (g_unichar_validate(character) && !g_unichar_iscntrl(character) && character != '\\') {
            g_string_append_unichar(result, character);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(result, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(result, FALSE);
}
