/* Reads text files that may have been saved on Windows or pasted from a web page. */
#ifndef SW_PROGRAM_TEXT_FILE_H
#define SW_PROGRAM_TEXT_FILE_H

#include "lib/program/error.h"

/* Reads enough of a file to use it, or to find it larger than `most`. The caller frees the text. */
char *sw_text_read(const char *path, size_t most, size_t *length, GError **error);

/* A copy with no byte order mark, plain spaces, and LF alone at the ends of lines. */
char *sw_text_plain(const char *name, const char *text, size_t length, size_t most, GError **error);

#endif
