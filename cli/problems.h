/* A list of problems: a JSON array of sentences, each of which names a fault and its remedy. */
#ifndef SW_CLI_PROBLEMS_H
#define SW_CLI_PROBLEMS_H

#include "lib/program/rpc.h"

/* Adds the sentence unless the list has it already: several checks may find one fault. */
void problems_add(json_t *problems, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The problems as indented lines, each after a line break. The caller frees it. */
char *problems_format(const json_t *problems);

#endif
