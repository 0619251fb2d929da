/* One name in the source, and what becomes of it. */
#ifndef SW_CLI_COPY_ITEM_H
#define SW_CLI_COPY_ITEM_H

#include <stdbool.h>
#include <sys/stat.h>

struct item {
    const struct item *parent; /* NULL only for the directory that holds all the copies */
    const char *source;        /* its path, or NULL if it has none */
    const char *below;         /* its path below the origin */
    const char *destination;
    const char *path;   /* where it is made: an input's destination, or in the work directory */
    struct stat status; /* of the source */

    const struct item *first_name; /* of a file that has several, if this is a later one */
    bool was_current;              /* a regular file's destination had its bytes already */

    /* For a directory. */
    bool is_new;           /* nothing had its destination's name */
    bool has_default_acl;  /* so what is made in `path` inherits an ACL */
    gid_t group;           /* that which is made in `path` gets */
    bool keeps_attributes; /* its destination does, except for the times */
    mode_t closed_mode;    /* which its destination had before it was made writable; or 0 */
};

#endif
