/* Creating, moving and removing directories. Every brick tries; the first finds work to do. */
#include "daemons/spillwayd/tree/tree.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* Who has a name on the PFS that the volume has given to something else. */
struct occupant {
    struct stat status;
    bool tracked; /* a directory in the map */
    bool alive;   /* and still in the volume, under another name */
    struct sw_gfid gfid;
};

static int
identify(const struct tree *tree, int parent_fd, const char *name, struct occupant *occupant)
{
    struct sw_place place;

    *occupant = (struct occupant){0};
    int rc = sw_check(fstatat(parent_fd, name, &occupant->status, AT_SYMLINK_NOFOLLOW));
    if (rc < 0 || !S_ISDIR(occupant->status.st_mode))
        return rc;
    rc = map_owner(tree, occupant->status.st_ino, &occupant->gfid);
    occupant->tracked = rc == 0;
    rc = rc < 0 ? rc : source_place(tree, occupant->gfid, &place);
    occupant->alive = rc == 0;
    return rc == -ENOENT ? 0 : rc;
}

/* What may be someone's only copy is moved aside, never removed. */
int
directory_vacate(struct tree *tree, int parent_fd, const struct sw_place *place)
{
    struct occupant occupant;
    struct sw_place aside = {.parent = place->parent};
    int rc = identify(tree, parent_fd, place->name, &occupant);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;

    tree_touch(tree, parent_fd);
    if (!S_ISDIR(occupant.status.st_mode) && occupant.status.st_nlink > 1)
        return sw_check(unlinkat(parent_fd, place->name, 0));
    if (!occupant.alive && unlinkat(parent_fd, place->name, AT_REMOVEDIR) == 0)
        return occupant.tracked ? map_forget(tree, occupant.gfid, occupant.status.st_ino) : 0;

    (void)sw_format(aside.name, sizeof(aside.name), SW_PFS_HOME "-displaced-%016" PRIx64,
                    sw_random_id());
    if (occupant.tracked)
        return map_move(tree, occupant.gfid, place, &aside);
    return sw_check(renameat(parent_fd, place->name, parent_fd, aside.name));
}

static int
copy_attributes(struct tree *tree, struct sw_gfid directory, int fd)
{
    SW_AUTO_FD source_fd = source_open_directory(tree, directory);

    tree_touch(tree, fd);
    return source_fd < 0 ? source_fd : sw_attributes_copy(source_fd, fd);
}

/* A directory that is there already, with released files in it perhaps, is taken over. */
static int
create(struct tree *tree, struct sw_gfid directory, int parent_fd, const struct sw_place *place)
{
    struct occupant occupant;
    int rc = identify(tree, parent_fd, place->name, &occupant);

    if (rc == 0 && (occupant.alive || !S_ISDIR(occupant.status.st_mode)))
        rc = directory_vacate(tree, parent_fd, place);
    else if (rc == 0 && occupant.tracked)
        rc = map_alias(tree, occupant.gfid, directory); /* other bricks have names to remove */
    if (rc == 0 || rc == -ENOENT)
        rc = sw_ensure_directory(parent_fd, place->name, S_IRWXU);
    if (rc < 0)
        return rc;

    tree_touch(tree, parent_fd);
    SW_AUTO_FD fd =
        sw_check(openat(parent_fd, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    rc = fd < 0 ? fd : map_record(tree, directory, place, fd);
    rc = rc < 0 ? rc : copy_attributes(tree, directory, fd);
    return rc < 0 ? rc : sw_steal(&fd);
}

static bool
is_at(int fd, int parent_fd, const char *name)
{
    struct stat own;
    struct stat named;

    return fstat(fd, &own) == 0 && fstatat(parent_fd, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           own.st_ino == named.st_ino;
}

/* From the top down, so that no directory is ever moved into itself. */
static int
place_at_depth(struct tree *tree, struct sw_gfid directory, unsigned depth)
{
    struct sw_place wanted;
    struct sw_place current;

    if (sw_gfid_equal(directory, sw_root_gfid))
        return map_open(tree, directory);
    int rc = depth > TREE_MAX_DEPTH ? -ELOOP : source_place(tree, directory, &wanted);
    if (rc < 0)
        return rc;
    if (sw_gfid_equal(wanted.parent, sw_root_gfid) && strcmp(wanted.name, SW_PFS_HOME) == 0)
        return -EPERM;
    SW_AUTO_FD parent_fd = place_at_depth(tree, wanted.parent, depth + 1);
    if (parent_fd < 0)
        return parent_fd;

    SW_AUTO_FD fd = map_open_own(tree, directory, &current);
    if (fd < 0)
        return fd == -ENOENT ? create(tree, directory, parent_fd, &wanted) : fd;
    if (!is_at(fd, parent_fd, wanted.name)) {
        rc = directory_vacate(tree, parent_fd, &wanted);
        rc = rc < 0 ? rc : map_move(tree, directory, &current, &wanted);
    }
    return rc < 0 ? rc : sw_steal(&fd);
}

int
directory_place(struct tree *tree, struct sw_gfid directory)
{
    return place_at_depth(tree, directory, 0);
}

/* If other bricks have yet to remove their files, the last of them succeeds. */
static int
remove_directory(struct tree *tree, const struct sw_entry *entry)
{
    struct sw_place place;
    struct stat status;
    SW_AUTO_FD fd = map_open_own(tree, entry->gfid, &place);
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));

    if (rc == 0 && !entry->keep) {
        SW_AUTO_FD parent_fd = map_open(tree, place.parent);
        rc = parent_fd < 0 ? parent_fd : sw_check(unlinkat(parent_fd, place.name, AT_REMOVEDIR));
        if (rc == 0)
            tree_touch(tree, parent_fd);
    }
    if (rc == 0)
        return map_forget(tree, entry->gfid, status.st_ino);
    return rc == -ENOENT || rc == -ENOTEMPTY || rc == -EEXIST ? 0 : rc;
}

int
directory_follow(struct tree *tree, const struct sw_entry *entry)
{
    struct sw_place place;

    if (!sw_gfid_equal(entry->gfid, sw_root_gfid) &&
        source_place(tree, entry->gfid, &place) == -ENOENT)
        return remove_directory(tree, entry);

    SW_AUTO_FD fd = directory_place(tree, entry->gfid);
    int rc = fd < 0 ? fd : copy_attributes(tree, entry->gfid, fd);
    /* If it has just gone, another entry follows. */
    return rc == -ENOENT ? 0 : rc;
}
