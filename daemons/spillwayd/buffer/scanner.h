/*
 * Fills a brick's index when the brick is attached, and keeps it small by moving old stubs into the
 * catalog. Only the poller calls these, without the brick's lock.
 *
 * With an empty catalog, the scan asks the translator about every object. Otherwise it reads XFS's
 * table of inodes in bulk, and asks only about those that the catalog lacks or that have changed.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_SCANNER_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_SCANNER_H

#include "daemons/spillwayd/buffer/brick.h"

struct scanner;

struct scanner *scanner_create(struct brick *brick);
void scanner_destroy(struct scanner *scanner);

/* Does a short step, so that writers do not wait for a whole scan. An error detaches the brick. */
int scanner_run(struct scanner *scanner);

bool scanner_is_starting(const struct scanner *scanner);
bool scanner_is_done(const struct scanner *scanner); /* also with all that was added since */

/* For a directory that was moved or registered: its files may belong to another job now. */
void scanner_add_files_below(struct scanner *scanner, struct sw_gfid directory);

/* Gives the file an entry again, if it has none. */
int scanner_load(struct scanner *scanner, struct sw_gfid gfid);

#endif
