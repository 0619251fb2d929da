/*
 * Before the volume first changes an imported file or link, it adopts the PFS file as its copy.
 * From then on the replayer treats it like any other. Each fails with -ESTALE if others have
 * changed it.
 */
#ifndef SW_XLATORS_BUFFER_TIER_IMPORT_ADOPT_H
#define SW_XLATORS_BUFFER_TIER_IMPORT_ADOPT_H

#include "xlators/buffer/tier/file.h"
#include "xlators/buffer/tier/import/check.h"

/* Takes NULL too. */
bool tier_is_imported(struct tier *tier, const inode_t *inode);

/* Needs the file lock exclusively. */
int tier_adopt_file(struct tier_file *file);

/* Does nothing for an object that is not imported. After -ESTALE, its next lookup revalidates it.
 */
int tier_adopt(const struct tier_check *check, inode_t *inode);
int tier_adopt_for_removal(const struct tier_check *check, inode_t *inode);

#endif
