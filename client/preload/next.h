/* The definition that an interposed call would have had without this library. */
#ifndef SW_CLIENT_PRELOAD_NEXT_H
#define SW_CLIENT_PRELOAD_NEXT_H

#include <dlfcn.h>
#include <stdatomic.h>

/* Another library's constructor can call us before ours has run. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static _Atomic(__typeof__(name) *) next;                                                   \
        if (!next)                                                                                 \
            next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                    \
        atomic_load(&next);                                                                        \
    })

#endif
