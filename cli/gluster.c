#include "cli/gluster.h"

#include "lib/common/brick.h"
#include "lib/program/process.h"

#include <libxml/parser.h>
#include <unistd.h>

static char remote_option[256];

void
gluster_use_server(const char *host)
{
    (void)g_snprintf(remote_option, sizeof(remote_option), "%s%s", *host ? "--remote-host=" : "",
                     host);
}

const char *
gluster_remote_option(void)
{
    return *remote_option ? remote_option : NULL;
}

char *
gluster_run_list(const char *const *arguments, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *output = NULL;
    g_autofree char *errors = NULL;
    int status;

    sw_add_words(builder, "gluster", "--mode=script");
    sw_add_word_list(builder, arguments);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, &errors,
                      &status, error)) {
        g_prefix_error(error, "this needs the gluster command: ");
        return NULL;
    }
    if (status == 0)
        return g_steal_pointer(&output);
    g_autofree char *cause = sw_printable(g_strstrip(*errors ? errors : output));
    sw_fail(error, "gluster failed: %s%s", cause,
            *remote_option || access(SW_GLUSTERD_DIRECTORY "/glusterd.info", F_OK) == 0
                ? ""
                : " If this is not one of the servers, set gluster-server in spillway.conf");
    return NULL;
}

xmlDoc *
gluster_query_list(const char *const *arguments, GError **error)
{
    g_autofree char *output = gluster_run_list(arguments, error);
    g_autoptr(xmlDoc) document = output ? xml_parse(output) : NULL;
    const xmlNode *root = xmlDocGetRootElement(document);
    g_autofree char *cause = sw_printable(xml_text(root, "opErrstr"));

    if (strcmp(xml_text(root, "opRet"), "0") == 0)
        return g_steal_pointer(&document);
    if (output)
        sw_fail(error, "gluster failed: %s", *cause ? cause : "it gives no reason");
    return NULL;
}

xmlDoc *
xml_parse(const char *text)
{
    return xmlReadMemory(text, (int)strlen(text), NULL, NULL, XML_PARSE_NONET | XML_PARSE_NOERROR);
}

static const xmlNode *
next_named(const xmlNode *node, const char *name, size_t length)
{
    while (node && (node->type != XML_ELEMENT_NODE || strlen((const char *)node->name) != length ||
                    memcmp(node->name, name, length) != 0))
        node = node->next;
    return node;
}

const xmlNode *
xml_find(const xmlNode *parent, const char *path)
{
    for (size_t length; parent && *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        parent = next_named(parent->children, path, length);
    }
    return parent;
}

const xmlNode *
xml_next(const xmlNode *node)
{
    return next_named(node->next, (const char *)node->name, strlen((const char *)node->name));
}

const char *
xml_text(const xmlNode *parent, const char *path)
{
    const xmlNode *node = xml_find(parent, path);

    return node && node->children && node->children->content ? (const char *)node->children->content
                                                             : "";
}

uint64_t
xml_count(const xmlNode *parent, const char *path)
{
    return g_ascii_strtoull(xml_text(parent, path), NULL, 10);
}
