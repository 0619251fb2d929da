/* What the client knows of a file that is striped, or that is too large ever to become so. */
#ifndef SW_XLATORS_BUFFER_STRIPE_FILE_H
#define SW_XLATORS_BUFFER_STRIPE_FILE_H

#include "xlators/buffer/stripe/stripe.h"

#define FILE_SLOTS 64

/* Holds the stripe file that was last used among those with one remainder. */
struct slot {
    pthread_mutex_t lock; /* held while that is looked up or made */
    uint64_t stripe;
    inode_t *inode;
    bool is_writable;
};

struct stripe_set {
    uint64_t *bits;
    size_t words;
};

struct file {
    _Atomic uint64_t stripe_bytes; /* 0 if it is plain */
    _Atomic uint64_t size;         /* as last heard. No decision rests on it alone */

    pthread_mutex_t lock; /* guards the members down to the next mutex */
    struct iatt status;
    uint64_t truncations;
    uint64_t noted_ns;        /* when a note last left the file ready for writes; or 0 */
    struct list_head waiting; /* these three belong to notes.c */
    bool is_noting;
    pthread_cond_t noted;
    struct stripe_set unsynced;    /* those that this client has changed */
    struct stripe_set unconfirmed; /* these three belong to confirm.c, which shares `noted` */
    bool is_confirming;
    int confirm_error;
    struct list_head leases;     /* belongs to leases.c */
    unsigned users;              /* descriptors that have used stripes, and tasks */
    struct slot *slots;          /* FILE_SLOTS of them, while it has users */
    struct sw_stripe_page *page; /* likewise: part of the map, which can only have grown since */
    uint64_t page_number;

    pthread_mutex_t begin_lock; /* held while the brick is told that writes begin */
    pthread_mutex_t sync_lock;  /* held during an fsync */
};

/* NULL for most files. `file_of` makes one, unless there is no memory. */
struct file *file_find(xlator_t *this, inode_t *inode);
struct file *file_of(xlator_t *this, inode_t *inode);
int file_forget(xlator_t *this, inode_t *inode);

/* Bracket a task. The first also counts the descriptor as a user, until it is released. */
int file_use(xlator_t *this, struct file *file, fd_t *fd);
void file_put(struct file *file);
int file_release(xlator_t *this, fd_t *fd);

/* Whether stripes have been changed through the descriptor, which must be a user. */
void file_note_writer(xlator_t *this, fd_t *fd);
bool file_is_writer(xlator_t *this, fd_t *fd);

/* For the file's sets. The second returns whether the stripe was in it. */
int file_add_stripe(struct file *file, struct stripe_set *set, uint64_t stripe);
bool file_take_stripe(struct file *file, struct stripe_set *set, uint64_t stripe);

/* With the file's mutex: the least range [from, to) that has all of the set. */
void __file_find_stripes(const struct stripe_set *set, uint64_t *from, uint64_t *to);

/* A reference to the xdata, or to a new one, that asks for a base file's layout too. */
dict_t *file_request_layout(dict_t *xdata);

/* Turns a base file's attributes into the whole file's, by the reply to such a request. */
void file_learn(xlator_t *this, inode_t *inode, struct iatt *status, dict_t *xattrs);

/* The same by a layout from the brick. `status` may be NULL. */
void file_learn_layout(struct file *file, const struct sw_stripe_layout *layout,
                       struct iatt *status);

/* Whether attributes that came without a layout may be those of the first of several stripes. */
bool file_may_have_stripes(xlator_t *this, inode_t *inode, const struct iatt *status);

/* Gives such attributes the size that was last heard, and keeps them from being cached. */
void file_correct(xlator_t *this, inode_t *inode, struct iatt *status);

#endif
