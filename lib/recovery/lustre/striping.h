/* Which bytes of a Lustre file are in which object. */
#ifndef SW_RECOVERY_LUSTRE_STRIPING_H
#define SW_RECOVERY_LUSTRE_STRIPING_H

#include <stdbool.h>
#include <stdint.h>

/*
 * One object of one component. A component assigns the file's stripes to its objects round robin,
 * counting from the start of the file and not from its own.
 */
struct sw_object {
    uint64_t start; /* of the component */
    uint64_t end;
    uint64_t stripe_bytes;
    uint32_t count; /* of the component's objects */
    uint32_t slot;  /* this object's index among them */
    uint32_t ost;
};

/* Whether it has any byte of [start, end). */
bool sw_object_holds(const struct sw_object *object, uint64_t start, uint64_t end);

#endif
