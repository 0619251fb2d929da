#include "lib/common/shard.h"

#include "lib/common/io.h"

#include <inttypes.h>
#include <stdlib.h>

const struct sw_gfid sw_shard_directory = {{0xbe, 0x31, 0x86, 0x38, 0xe8, 0xa0, 0x4c, 0x6d, 0x97,
                                            0x7d, 0x7a, 0x93, 0x7a, 0xa8, 0x48, 0x06}};

bool
sw_is_shard_directory(struct sw_gfid gfid)
{
    static const struct sw_gfid remove_me = {{0x77, 0xdd, 0x5a, 0x45, 0xdb, 0xf5, 0x45, 0x92, 0xb3,
                                              0x1b, 0xb4, 0x40, 0x38, 0x23, 0x02, 0xe9}};

    return sw_gfid_equal(gfid, sw_shard_directory) || sw_gfid_equal(gfid, remove_me);
}

void
sw_stripe_file_dentry(struct sw_gfid file, uint64_t stripe, struct sw_dentry *dentry)
{
    dentry->parent = sw_shard_directory;
    (void)sw_format(dentry->name, sizeof(dentry->name), "%s.%" PRIu64, sw_gfid_text(file).text,
                    stripe);
}

uint64_t
sw_stripe_file_parse(const char *name, struct sw_gfid *file)
{
    const char *rest = sw_gfid_parse(name, file);

    return rest && *rest == '.' ? strtoull(rest + 1, NULL, 10) : 0;
}
