/* The programs that the daemons start. They are installed in libexec, and users never run them. */
#ifndef SW_PROGRAM_HELPER_H
#define SW_PROGRAM_HELPER_H

#include "lib/program/rpc.h"

/* The caller frees it. $SPILLWAY_LIBEXEC names another directory, for a build that is not
 * installed. */
char *sw_helper_path(const char *program);

/*
 * The start of the main function of a helper that spillwayd runs for a brick, which ends with
 * spillwayd. Returns the brick's path, and exits if it was not given one.
 */
const char *sw_helper_init(int argc, char **argv);

/*
 * Answers spillwayd's requests for status on a socket in the brick, from threads of its own. An
 * empty object is no answer.
 */
void sw_helper_serve(const char *brick, const char *socket,
                     json_t *(*answer)(const json_t *request));

#endif
