#include "cli/checks.h"

#include "lib/resilience/membership.h"
#include "lib/resilience/protocol.h"

bool
check_needs(const struct volume *volume, unsigned needs, json_t *problems)
{
    if ((needs & NEEDS_NO_SNAPSHOTS) && volume->snapshots > 0)
        problems_add(problems,
                     "volume %s has snapshots, and restoring one would discard the stubs and "
                     "maps that lead to its data: run `gluster snapshot delete volume %s`",
                     volume->name, volume->name);
    if ((needs & NEEDS_WHOLE_FILES) && (volume->dispersed || volume->has_arbiter))
        problems_add(problems,
                     "volume %s %s, so not all its bricks hold whole files: use a distributed or "
                     "replicated volume",
                     volume->name, volume->dispersed ? "is dispersed" : "has an arbiter");
    else if ((needs & NEEDS_REPLICAS) &&
             (!volume->replicated || volume->replicas > SW_MAX_REPLICAS ||
              volume->bricks->len > SW_MAX_BRICKS))
        problems_add(
            problems,
            "resilience needs a replicated volume, of 2 to %d copies and at most %d bricks",
            SW_MAX_REPLICAS, SW_MAX_BRICKS);
    else if ((needs & NEEDS_NO_REDUNDANCY) && (volume->dispersed || volume->replicated))
        problems_add(problems,
                     "volume %s has redundancy of its own: recovery is for distributed volumes",
                     volume->name);
    else
        return true;
    return false;
}

void
check_options(const struct volume *volume, const struct gluster_option *options, json_t *problems)
{
    for (; options && options->key; options++) {
        if (!volume_option_holds(volume, options))
            problems_add(problems, "set %s to %s on volume %s: otherwise %s", options->key,
                         options->value, volume->name, options->reason);
    }
}
