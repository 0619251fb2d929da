/* The programs that the daemons start. They are installed in libexec, and users never run them. */
#ifndef SW_PROGRAM_HELPER_H
#define SW_PROGRAM_HELPER_H

#include "lib/program/rpc.h"

/* The program's path, which the caller frees. $SPILLWAY_LIBEXEC overrides the directory. */
char *sw_helper_path(const char *program);

/*
 * Begins the main function of a helper that spillwayd runs for a brick, and makes it die with
 * spillwayd. Returns the brick's path, and exits if none was given.
 */
const char *sw_helper_init(int argc, char **argv);

/*
 * Answers spillwayd's requests for status on a socket in the brick, from threads of its own.
 * spillwayd ignores an answer that is an empty object.
 */
void sw_helper_serve(const char *brick, const char *socket,
                     json_t *(*answer)(const json_t *request));

#endif
