#include "cli/volume.h"

#include "cli/feature.h"
#include "cli/gluster.h"
#include "lib/common/brick.h"
#include "lib/common/io.h"
#include "lib/program/process.h"

#include <sys/stat.h>
#include <unistd.h>

#define SAVED_OPTIONS SW_GLUSTERD_DIRECTORY "/spillway-%s.options"
#define GRANULAR_OPTION "cluster.granular-entry-heal"

bool
volume_is_served_here(const struct volume *volume, GError **error)
{
    g_autofree char *path = g_strconcat(SW_GLUSTERD_DIRECTORY "/vols/", volume->name, NULL);

    return access(path, F_OK) == 0 ||
           sw_fail(error, "run this on one of the servers of volume %s", volume->name);
}

bool
volume_run(const struct volume *volume, const char *verb, const char *key, const char *value,
           GError **error)
{
    g_autofree char *output = gluster_run(error, "volume", verb, volume->name, key, value);

    return output != NULL;
}

static void
clear_brick(gpointer item)
{
    struct volume_brick *brick = item;

    g_free(brick->host);
    g_free(brick->path);
    g_free(brick->server_id);
}

static struct volume *
read_volume(const xmlNode *node)
{
    struct volume *volume = g_new0(struct volume, 1);

    volume->name = g_strdup(xml_text(node, "name"));
    sw_gfid_parse(xml_text(node, "id"), &volume->id);
    volume->started = strcmp(xml_text(node, "statusStr"), "Started") == 0;
    volume->dispersed = xml_count(node, "disperseCount") > 0;
    volume->replicas = (unsigned)sw_max(xml_count(node, "replicaCount"), 1);
    volume->replicated = volume->replicas > 1;
    volume->snapshots = (unsigned)xml_count(node, "snapshotCount");
    volume->has_arbiter = xml_count(node, "arbiterCount") > 0;
    volume->bricks = g_array_new(FALSE, FALSE, sizeof(struct volume_brick));
    g_array_set_clear_func(volume->bricks, clear_brick);
    volume->options = json_object();
    volume->planned = json_object();

    XML_FOREACH (item, node, "bricks/brick") {
        const char *name = xml_text(item, "name");
        const char *colon = strstr(name, ":/");
        struct volume_brick brick = {g_strndup(name, colon ? (size_t)(colon - name) : 0),
                                     g_strdup(colon ? colon + 1 : name),
                                     g_strdup(xml_text(item, "hostUuid"))};
        g_array_append_val(volume->bricks, brick);
    }
    XML_FOREACH (item, node, "options/option")
        json_object_set_new(volume->options, xml_text(item, "name"),
                            json_string(xml_text(item, "value")));
    return volume;
}

void
volume_free(struct volume *volume)
{
    g_free(volume->name);
    g_array_unref(volume->bricks);
    json_decref(volume->options);
    json_decref(volume->planned);
    g_free(volume);
}

const char *
volume_find_server(const struct volume *volume, const char *host, GError **error)
{
    g_autofree char *shown = sw_printable(host);

    for (guint i = 0; i < volume->bricks->len; i++) {
        if (g_ascii_strcasecmp(volume_brick(volume, i)->host, host) == 0)
            return volume_brick(volume, i)->server_id;
    }
    sw_fail(error, "volume %s has no brick on %s: see `gluster volume info`", volume->name, shown);
    return NULL;
}

bool
volume_narrow(struct volume *volume, const char *host, GError **error)
{
    g_autofree char *id = g_strdup(volume_find_server(volume, host, error));

    for (guint i = volume->bricks->len; id && i-- > 0;) {
        if (strcmp(volume_brick(volume, i)->server_id, id) != 0)
            g_array_remove_index(volume->bricks, i);
    }
    return id;
}

const char *
volume_option(const struct volume *volume, const char *key)
{
    const json_t *planned = json_object_get(volume->planned, key);

    return json_string_value(planned ? planned : json_object_get(volume->options, key));
}

/* Gluster has many words for on and off. */
static const char *
normalize(const char *value)
{
    static const char *const yes[] = {"on", "yes", "true", "enable", "1", NULL};
    static const char *const no[] = {"off", "no", "false", "disable", "0", "0%", NULL};
    g_autofree char *lower = g_ascii_strdown(value, -1);

    if (g_strv_contains(yes, lower))
        return "on";
    return g_strv_contains(no, lower) ? "off" : value;
}

bool
volume_option_holds(const struct volume *volume, const struct gluster_option *option)
{
    const char *value = volume_option(volume, option->key);

    return strcmp(normalize(value ? value : option->gluster_default), normalize(option->value)) ==
           0;
}

void
volume_plan_option(struct volume *volume, const char *key, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autoptr(json_t) value = json_vsprintf(format, arguments);
    va_end(arguments);
    if (g_strcmp0(volume_option(volume, key), json_string_value(value)) != 0)
        json_object_set(volume->planned, key, value);
}

void
volume_plan_options(struct volume *volume, const struct gluster_option *options)
{
    for (; options && options->key; options++) {
        if (!volume_option_holds(volume, options))
            volume_plan_option(volume, options->key, "%s", options->value);
    }
}

/* In one transaction, since glusterd writes all volfiles anew on every server for each. */
bool
volume_set_planned(const struct volume *volume, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const char *key;
    const json_t *value;

    if (json_object_size(volume->planned) == 0)
        return true;
    sw_add_words(builder, "volume", "set", volume->name);
    json_object_foreach (volume->planned, key, value)
        sw_add_words(builder, key, json_string_value(value));

    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_autofree char *output = gluster_run_list((const char *const *)command, error);
    return output != NULL;
}

bool
volume_is_buffer(const struct volume *volume)
{
    return volume_option(volume, TIER_OPTION) != NULL;
}

bool
volume_is_sharded(const struct volume *volume)
{
    return !volume_option_holds(volume, &(struct gluster_option){"features.shard", "off", "off"});
}

bool
volume_clients_load(const struct volume *volume, const char *translator)
{
    g_autofree char *path = g_strdup_printf(SW_GLUSTERD_DIRECTORY "/vols/%s/%s.tcp-fuse.vol",
                                            volume->name, volume->name);
    g_autofree char *type = g_strconcat("type user/", translator, NULL);
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) && strstr(text, type);
}

bool
volume_is_resilient(const struct volume *volume)
{
    return volume_option(volume, RESILIENCE_OPTION) != NULL;
}

/* How well the volume matches the name, or the lack of one; 0 is not at all. */
static int
rank(const struct volume *volume, const char *name)
{
    if (name)
        return strcmp(volume->name, name) == 0 || strcmp(sw_gfid_text(volume->id).text, name) == 0;
    if (features_enabled(volume))
        return 3;
    return 1 + (volume_option(volume, TIER_OPTION ".pfs") != NULL);
}

struct volume *
volume_parse(const char *xml, const char *name, GError **error)
{
    g_autoptr(xmlDoc) document = xml_parse(xml);
    g_autoptr(volume_t) best = NULL;
    int best_rank = 0;
    bool tied = false;

    XML_FOREACH (node, xmlDocGetRootElement(document), "volInfo/volumes/volume") {
        g_autoptr(volume_t) volume = read_volume(node);
        int own_rank = rank(volume, name);

        tied = own_rank == best_rank || (tied && own_rank < best_rank);
        if (own_rank > best_rank) {
            best_rank = own_rank;
            g_clear_pointer(&best, volume_free);
            best = g_steal_pointer(&volume);
        }
    }
    if (best && !tied)
        return g_steal_pointer(&best);

    g_autofree char *shown = sw_printable(name ? name : "");
    if (best)
        sw_fail(error, "there are several volumes: name one with --volume");
    else
        sw_fail(error, "glusterd knows no volume%s%s: see `gluster volume list`", name ? " " : "",
                shown);
    return NULL;
}

struct volume *
volume_load(const char *name, GError **error)
{
    g_autofree char *xml = gluster_run(error, "--xml", "volume", "info", gluster_remote_option());

    return xml ? volume_parse(xml, name, error) : NULL;
}

struct volume *
volume_load_in_use(const char *name, GError **error)
{
    g_autoptr(volume_t) volume = volume_load(name, error);

    if (volume && !features_enabled(volume)) {
        sw_fail(error, "Spillway is not enabled on volume %s: see `spillway enable --help`",
                volume->name);
        return NULL;
    }
    return g_steal_pointer(&volume);
}

struct volume *
volume_load_buffer(const char *name, GError **error)
{
    g_autoptr(volume_t) volume = volume_load_in_use(name, error);

    if (volume && !volume_is_buffer(volume)) {
        sw_fail(error, "volume %s is no burst buffer: see `spillway enable --help`", volume->name);
        return NULL;
    }
    return g_steal_pointer(&volume);
}

static bool
reset_and_restore(const struct volume *volume, json_t *kept, GError **error)
{
    g_autoptr(volume_t) bare =
        volume_run(volume, "reset", NULL, NULL, error) ? volume_load(volume->name, error) : NULL;
    const char *key;
    const json_t *value;

    if (!bare)
        return false;
    json_object_foreach (kept, key, value) {
        if (strcmp(key, GRANULAR_OPTION) != 0)
            volume_plan_option(bare, key, "%s", json_string_value(value));
    }
    return volume_set_planned(bare, error);
}

/* This option is set by a command of its own, which needs a started volume with nothing to heal. */
void
volume_restore_granular_heal(const struct volume *volume)
{
    g_autoptr(GError) error = NULL;

    if (volume_option_holds(volume, &(struct gluster_option){GRANULAR_OPTION, "on", "off"}) &&
        !volume_run(volume, "heal", "granular-entry-heal", "enable", &error))
        g_printerr("warning: run `gluster volume heal %s granular-entry-heal enable` later: %s\n",
                   volume->name, error->message);
}

bool
volume_rewrite_options(const struct volume *volume, json_t *changes, GError **error)
{
    g_autofree char *path = g_strdup_printf(SAVED_OPTIONS, volume->name);
    g_autoptr(json_t) kept = json_copy(volume->options);
    g_autoptr(GString) saved = g_string_new(NULL);
    const char *key;
    const json_t *value;

    json_object_update(kept, changes);
    json_object_foreach (changes, key, value) {
        if (json_is_null(value))
            json_object_del(kept, key);
    }
    json_object_del(kept, RESTART_OPTION);
    json_object_foreach (kept, key, value)
        g_string_append_printf(saved, "%s %s\n", key, json_string_value(value));
    if (!g_file_set_contents_full(path, saved->str, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  S_IRUSR | S_IWUSR, error))
        return false;
    if (!reset_and_restore(volume, kept, error)) {
        g_prefix_error(error,
                       "set the options listed in %s, and " RESTART_OPTION
                       " to held; then run `spillway restart`: ",
                       path);
        return false;
    }
    (void)unlink(path);
    return true;
}

bool
volume_change_options(struct volume *volume, json_t *changes, GError **error)
{
    const char *key;
    const json_t *value;

    json_object_foreach (changes, key, value) {
        if (json_is_string(value))
            volume_plan_option(volume, key, "%s", json_string_value(value));
        else if (!volume_run(volume, "reset", key, NULL, error))
            return false;
    }
    return volume_set_planned(volume, error);
}
