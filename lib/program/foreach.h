/*
 * Loops over GLib's containers and JSON arrays. Each declares `item` for its body, where `break`
 * and `continue` work as usual. An array may grow during its loop.
 */
#ifndef SW_PROGRAM_FOREACH_H
#define SW_PROGRAM_FOREACH_H

#include <glib.h>
#include <jansson.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` are parts of declarations. */

/* The outer loop runs once. It only declares the index, whose type differs from the item's. */
#define SW_FOREACH_INDEX(type, item, length, element)                                              \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0)                   \
        for (type * item; item##_index < (length) && ((item) = (element), TRUE); item##_index++)

/* A GArray of `type`; `item` points into it. */
#define SW_FOREACH_ELEMENT(type, item, array)                                                      \
    SW_FOREACH_INDEX (type, item, (array)->len, &g_array_index(array, type, item##_index))

/* A GPtrArray of pointers to `type`. */
#define SW_FOREACH_POINTER(type, item, array)                                                      \
    SW_FOREACH_INDEX (type, item, (array)->len, (array)->pdata[item##_index])

/* What is not a JSON array counts as empty. `array` is evaluated for each item. */
#define SW_FOREACH_JSON(item, array)                                                               \
    SW_FOREACH_INDEX (json_t, item, json_array_size(array), json_array_get(array, item##_index))

#define SW_FOREACH_ENTRY(type, item, table, key, value)                                            \
    for (struct {                                                                                  \
             GHashTableIter iterator;                                                              \
             gpointer found;                                                                       \
             gboolean began;                                                                       \
         } item##_walk = {0};                                                                      \
         !item##_walk.began &&                                                                     \
         (g_hash_table_iter_init(&item##_walk.iterator, table), item##_walk.began = TRUE);)        \
        for (type * item; g_hash_table_iter_next(&item##_walk.iterator, key, value) &&             \
                          ((item) = item##_walk.found, TRUE);)

/* A GHashTable, which the body may change only with SW_FOREACH_REMOVE(item). */
#define SW_FOREACH_KEY(type, item, table)                                                          \
    SW_FOREACH_ENTRY (type, item, table, &item##_walk.found, NULL)
#define SW_FOREACH_VALUE(type, item, table)                                                        \
    SW_FOREACH_ENTRY (type, item, table, NULL, &item##_walk.found)
#define SW_FOREACH_REMOVE(item) g_hash_table_iter_remove(&item##_walk.iterator)

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
