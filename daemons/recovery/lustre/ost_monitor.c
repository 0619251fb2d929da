/*
 * Clients wait for ever for an OST that is still active, so one that stays silent is deactivated.
 * That fails every other job's I/O to it too, so it is not done if the fault may be on this node.
 */
#include "daemons/recovery/lustre/lustre.h"
#include "lib/recovery/lustre/client_auth.h"

#include <glob.h>

#define DEVICES "/sys/fs/lustre/osc/"
#define SHORTEST_ROUND_NS (500 * SW_MILLISECOND_NS)
#define LONGEST_ROUND_NS (10 * SW_SECOND_NS)
#define PROOF_CLEANUP_NS (600 * SW_SECOND_NS)

static GThread *thread;
static _Atomic unsigned known_osts;
static _Atomic unsigned known_out;

/* Only the monitor's thread uses these. The arrays are by OST. */
static uint64_t silent_since_ns[UINT16_MAX + 1];
static bool was_responsive[UINT16_MAX + 1];
static bool suspected_this_node;

bool
ost_monitor_is_out(uint32_t ost)
{
    g_autofree char *path =
        g_strdup_printf(DEVICES "%s-OST%04x-osc-%s/active", lustre.name, ost, lustre.instance);
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) && text[0] == '0';
}

void
ost_monitor_count(unsigned *osts, unsigned *out)
{
    *osts = known_osts;
    *out = known_out;
}

static GArray *
list_osts(void)
{
    g_autofree char *pattern =
        g_strdup_printf(DEVICES "%s-OST*-osc-%s", lustre.name, lustre.instance);
    size_t digits = (size_t)(strchr(pattern, '*') - pattern);
    GArray *osts = g_array_new(FALSE, FALSE, sizeof(uint16_t));
    glob_t found = {0};

    (void)glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        uint16_t ost = (uint16_t)strtoul(found.gl_pathv[i] + digits, NULL, 16);
        g_array_append_val(osts, ost);
    }
    globfree(&found);
    return osts;
}

static bool
answers(uint32_t type, uint32_t index)
{
    uint64_t space[64];
    char uuid[64];

    return llapi.obd_fstatfs(lustre.root_fd, type | LUSTRE_STATFS_NO_DELAY, index, space, uuid) ==
           0;
}

/* The MGS passes it on to the MDS and to every client. */
static void
deactivate(uint16_t ost)
{
    g_autofree char *command =
        g_strdup_printf("%s lctl conf_param %s-OST%04x.osc.active=0",
                        recoverd.config.recovery_lustre_mgs, lustre.name, ost);
    g_auto(GStrv) arguments = NULL;

    g_warning("deactivating %s-OST%04x, which does not answer", lustre.name, ost);
    if (g_shell_parse_argv(command, NULL, &arguments, NULL))
        lustre_run((const char *const *)arguments);
    silent_since_ns[ost] = sw_now_ns();
}

static void
run_round(void)
{
    uint64_t timeout_ns = recoverd.config.recovery_ost_timeout_ns;
    g_autoptr(GArray) osts = list_osts();
    unsigned out = 0;
    unsigned silent = 0;
    bool returned = false;

    for (guint i = 0; i < osts->len && !recoverd_is_stopping(); i++) {
        uint16_t ost = g_array_index(osts, uint16_t, i);
        uint64_t asked_ns = sw_now_ns();
        bool is_out = ost_monitor_is_out(ost);
        bool is_responsive = !is_out && answers(LUSTRE_STATFS_OST, ost);

        if (is_responsive || is_out)
            silent_since_ns[ost] = 0;
        else if (!silent_since_ns[ost])
            silent_since_ns[ost] = asked_ns;
        returned = returned || (is_responsive && !was_responsive[ost]);
        was_responsive[ost] = is_responsive;
        out += is_out;
        silent += !is_out && !is_responsive;
    }
    if (returned)
        renewal_revert_all();
    known_osts = osts->len;
    known_out = out;

    bool osts_are_at_fault =
        silent > 0 && 2 * silent <= osts->len - out && answers(LUSTRE_STATFS_MDT, 0);
    if (silent > 0 && !osts_are_at_fault && !suspected_this_node)
        g_warning("%u OSTs do not answer, but the fault may be here: deactivating none", silent);
    suspected_this_node = silent > 0 && !osts_are_at_fault;
    for (guint i = 0; i < osts->len && timeout_ns > 0; i++) {
        uint16_t ost = g_array_index(osts, uint16_t, i);

        if (silent_since_ns[ost] && !osts_are_at_fault)
            silent_since_ns[ost] = sw_now_ns();
        else if (silent_since_ns[ost] && sw_now_ns() - silent_since_ns[ost] > timeout_ns)
            deactivate(ost);
    }
}

static gpointer
monitor_osts(gpointer unused)
{
    uint64_t round_ns =
        CLAMP(recoverd.config.recovery_ost_timeout_ns / 10, SHORTEST_ROUND_NS, LONGEST_ROUND_NS);
    uint64_t cleaned_ns = 0;

    do {
        run_round();
        if (!cleaned_ns || sw_now_ns() - cleaned_ns > PROOF_CLEANUP_NS) {
            cleaned_ns = sw_now_ns();
            sw_client_auth_remove_old_proofs(lustre.control_fd, sw_unix_ns() - PROOF_CLEANUP_NS);
        }
    } while (recoverd_pause(recoverd.config.recovery_ost_timeout_ns ? round_ns : LONGEST_ROUND_NS));
    return NULL;
}

void
ost_monitor_start(void)
{
    g_autoptr(GArray) osts = list_osts();

    known_osts = osts->len;
    thread = g_thread_new("ost-monitor", monitor_osts, NULL);
}

void
ost_monitor_stop(void)
{
    g_thread_join(thread);
}
