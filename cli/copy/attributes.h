/*
 * Gives a copy its source's attributes. Only root keeps the owner, and a user keeps the group only
 * if they are in it. Another group gets no more rights than everyone has.
 */
#ifndef SW_CLI_COPY_ATTRIBUTES_H
#define SW_CLI_COPY_ATTRIBUTES_H

#include "cli/copy/item.h"
#include "lib/buffer/pfs/attributes.h"

/* What the item's copy is to have. */
int attributes_wanted(const struct item *item, struct sw_attributes *wanted);

/* Whether creating a file with the wanted mode leaves only its times to be set. */
bool attributes_come_with_creation(const struct item *item, const struct sw_attributes *wanted);

/* Whether the path has all of them, but for the time of access. */
bool attributes_are_present(const struct sw_attributes *wanted, const char *path);

/* For a file or directory that is open. */
int attributes_apply(const struct sw_attributes *wanted, int fd);
int attributes_apply_times(const struct stat *wanted, int fd);

/* For a symbolic link or a special file. */
int attributes_apply_by_name(const struct sw_attributes *wanted, const char *path);

/* Lustre, for one, keeps only whole seconds. */
bool attributes_have_same_time(const struct stat *source, const struct stat *copy);

#endif
