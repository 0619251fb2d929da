/*
 * A manifest has all that is needed to make a wholly coded file again from its shards, once all its
 * replicas are gone. Bricks store its body without reading it. See docs/reference/formats.md.
 */
#ifndef SW_RESILIENCE_MANIFEST_H
#define SW_RESILIENCE_MANIFEST_H

#include "lib/resilience/membership.h"

#define SW_BRICK_MANIFESTS SW_BRICK_STATE "/manifests"
#define SW_MANIFEST_MAX_BYTES SW_CODING_CHUNK_BYTES
#define SW_MANIFEST_MAX_FILE_BYTES (1024 * SW_GIB)

/*
 * The body is a GVariant: the k of the first coded chunk; size; mode, uid and gid; the time of
 * modification; names; attributes; and each chunk's hash, which is 0 for a hole.
 */
#define SW_MANIFEST_TYPE "(ytuuuxua(ayay)a(ayay)at)"

struct sw_manifest_header {
    uint32_t version;
    uint32_t check;
    uint32_t owners[SW_MAX_REPLICAS]; /* the replicas that have the file; unused ones are 0 */
};

struct sw_manifest {
    struct sw_manifest_header *header; /* followed by the body. Freed with free() */
    size_t bytes;
};

void sw_manifest_clear(struct sw_manifest *manifest);
#define SW_AUTO_MANIFEST __attribute__((cleanup(sw_manifest_clear))) struct sw_manifest

int sw_manifest_make(struct sw_manifest *manifest, struct sw_gfid gfid,
                     const uint32_t owners[SW_MAX_REPLICAS], const void *body, size_t body_bytes);

/* -EPROTONOSUPPORT for an unknown version, and -EBADMSG for damage. Reading checks that too. */
int sw_manifest_validate(const struct sw_manifest *manifest, struct sw_gfid gfid);
int sw_manifest_read(int directory_fd, struct sw_gfid gfid, struct sw_manifest *manifest);

/* Replaces it durably. The caller excludes other writers in the directory. */
int sw_manifest_write(int directory_fd, struct sw_gfid gfid, const struct sw_manifest *manifest);

bool sw_owners_include(const uint32_t owners[SW_MAX_REPLICAS], uint32_t id);

/* Whether each has been wiped or removed. */
bool sw_owners_are_gone(const uint32_t owners[SW_MAX_REPLICAS],
                        const struct sw_membership *membership);

#endif
