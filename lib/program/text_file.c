#include "lib/program/text_file.h"

#include "lib/common/io.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0" /* in text that was pasted from a web page */

char *
sw_text_read(const char *path, size_t most, size_t *length, GError **error)
{
    g_autofree char *text = g_malloc(most + 1);
    g_autofree char *shown = sw_printable(path);
    SW_AUTO_FD fd = sw_check(open(path, O_RDONLY | O_CLOEXEC));
    int count = fd;

    *length = 0;
    while (fd >= 0 && (count = sw_check((int)read(fd, text + *length, most + 1 - *length))) > 0)
        *length += (size_t)count;
    if (count == 0)
        return g_steal_pointer(&text);
    sw_fail(error, "%s: %s", shown, g_strerror(-count));
    return NULL;
}

char *
sw_text_plain(const char *name, const char *text, size_t length, size_t most, GError **error)
{
    if (length > most || memchr(text, '\0', length)) {
        if (length > most)
            sw_fail(error, "%s: the file is larger than %zu bytes", name, most);
        else
            sw_fail(error, "%s: the file is UTF-16 or not text: save it as UTF-8", name);
        return NULL;
    }
    char *plain = g_strndup(text, length);
    char *to = plain;

    for (const char *at = plain + (g_str_has_prefix(plain, BYTE_ORDER_MARK) ? 3 : 0); *at; at++) {
        bool space = at[0] == NO_BREAK_SPACE[0] && at[1] == NO_BREAK_SPACE[1];

        at += space || (at[0] == '\r' && at[1] == '\n');
        *to++ = (char)(space ? ' ' : *at == '\r' ? '\n' : *at);
    }
    *to = '\0';
    return plain;
}
