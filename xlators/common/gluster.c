#include "xlators/common/gluster.h"

#include <dlfcn.h>

static bool
pool_holds(const struct mem_pool *pool, size_t size)
{
#ifdef GF_DISABLE_MEMPOOL
    return (uintptr_t)pool == size;
#else
    return (uintptr_t)pool > UINT16_MAX && pool->sizeof_type == size;
#endif
}

int
sw_check_gluster_build(xlator_t *this)
{
    /* Gluster exports no version number, but its translators live in a directory named for it. */
    Dl_info child;
    if (!this->children || !dladdr(FIRST_CHILD(this)->fops, &child) ||
        !strstr(child.dli_fname, "/" SW_GLUSTER_VERSION "/xlator/")) {
        gf_msg("spillway", GF_LOG_CRITICAL, 0, SW_LOG_WRONG_BUILD,
               "this translator was built for GlusterFS " SW_GLUSTER_VERSION
               " and is being loaded by another version: rebuild it");
        return -1;
    }

    /* Only a build with the memory pool has mem_get_calloc. */
#ifdef GF_DISABLE_MEMPOOL
    bool pooled = false;
#else
    bool pooled = true;
#endif
    const glusterfs_ctx_t *ctx = this->ctx;
    if (pooled != (dlsym(RTLD_DEFAULT, "mem_get_calloc") != NULL) ||
        !pool_holds(ctx->pool->frame_mem_pool, sizeof(call_frame_t)) ||
        !pool_holds(ctx->pool->stack_mem_pool, sizeof(call_stack_t)) ||
        !pool_holds(ctx->dict_pool, sizeof(dict_t))) {
        gf_msg("spillway", GF_LOG_CRITICAL, 0, SW_LOG_WRONG_BUILD,
               "GlusterFS was built with other structure layouts than this translator: "
               "rebuild it against the installed GlusterFS");
        return -1;
    }
    return 0;
}

void *
sw_allocate(xlator_t *this, enum sw_memory_type type, size_t bytes)
{
    static const char *const names[] = {"sw_mt_state", "sw_mt_file", "sw_mt_call", "sw_mt_buffer"};
    xlator_t *current = THIS;

    THIS = this;
    void *memory = __gf_calloc(1, bytes, type, names[type - sw_mt_state]);
    THIS = current;
    return memory;
}
