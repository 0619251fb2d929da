/* Error messages for users. Only programs use GLib; the translators and their libraries do not. */
#ifndef SW_PROGRAM_ERROR_H
#define SW_PROGRAM_ERROR_H

#include <glib.h>
#include <stdbool.h>

/* Sets the error and returns false. */
bool sw_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A user's text as valid UTF-8 on one line: other bytes become \xNN. The caller frees it. */
char *sw_printable(const char *text);

#endif
