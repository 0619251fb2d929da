/* Running the gluster command, and reading the XML that it prints. */
#ifndef SW_CLI_GLUSTER_H
#define SW_CLI_GLUSTER_H

#include "lib/program/error.h"

#include <libxml/tree.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)

/* From now on, gluster_remote_option names that server's glusterd; "" is this host's. */
void gluster_use_server(const char *host);
const char *gluster_remote_option(void); /* NULL for this host's */

/* Returns what it prints. The list, which leaves out the command's name, ends with NULL. */
char *gluster_run_list(const char *const *arguments, GError **error);
#define gluster_run(error, ...) gluster_run_list((const char *const[]){__VA_ARGS__, NULL}, error)

/* Runs it with --xml, and fails if the document reports a failure. */
xmlDoc *gluster_query_list(const char *const *arguments, GError **error);
#define gluster_query(error, ...)                                                                  \
    gluster_query_list((const char *const[]){"--xml", __VA_ARGS__, NULL}, error)

xmlDoc *xml_parse(const char *text);

/* The first element at a path such as "bricks/brick", below the parent, which may be NULL. */
const xmlNode *xml_find(const xmlNode *parent, const char *path);
const xmlNode *xml_next(const xmlNode *node);                  /* of the same name */
const char *xml_text(const xmlNode *parent, const char *path); /* "" if there is none */
uint64_t xml_count(const xmlNode *parent, const char *path);

#define XML_FOREACH(node, parent, path)                                                            \
    for (const xmlNode *(node) = xml_find(parent, path); node; (node) = xml_next(node))

#endif
