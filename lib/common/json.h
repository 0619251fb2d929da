/* Members of JSON objects. A missing one, or one of another type, reads as "", 0 or failure. */
#ifndef SW_COMMON_JSON_H
#define SW_COMMON_JSON_H

#include "lib/common/gfid.h"

#include <jansson.h>
#include <sys/types.h>

const char *sw_json_text(const json_t *object, const char *key);
double sw_json_number(const json_t *object, const char *key);
uint64_t sw_json_count(const json_t *object, const char *key);
void sw_json_set_count(json_t *object, const char *key, uint64_t count);

/* All zeros if it is missing. */
struct sw_gfid sw_json_gfid(const json_t *object, const char *key);
void sw_json_set_gfid(json_t *object, const char *key, struct sw_gfid gfid);

/* JSON has only Unicode, so other bytes travel in hexadecimal. Reading returns their number. */
json_t *sw_json_hex(const void *bytes, size_t length);
ssize_t sw_json_unhex(const json_t *string, void *bytes, size_t size);

json_t *sw_json_dentry(const struct sw_dentry *dentry);
int sw_dentry_from_json(const json_t *string, struct sw_dentry *dentry);

#endif
