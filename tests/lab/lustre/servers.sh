# shellcheck shell=bash
# Lustre's servers in the emulated machine: on ZFS if the tree was built with that, and otherwise in memory.

export LAB_LUSTRE=192.0.2.1@tcp:/lab
# Their network namespace, in which alone lctl finds them. It is outside /run, which a lab replaces.
export LAB_LUSTRE_NETWORK=/srv/lustre-network
TARGETS=/run/lustre

install_lustre() {
    local -r libraries=/usr/lib/x86_64-linux-gnu
    local name
    export LUSTRE=$LAB_TREE/lustre
    cp -d "$LUSTRE"/utils/.libs/liblustreapi.so* "$LAB_TREE"/lnet/utils/lnetconfig/.libs/liblnetconfig.so* $libraries
    for name in lfs lctl mkfs.lustre mount.lustre; do
        cp "$LUSTRE/utils/.libs/$name" /usr/sbin 2>/dev/null || cp "$LUSTRE/utils/$name" /usr/sbin
    done
    [[ -n $LAB_ZFS ]] || return 0
    cp -d "$LAB_ZFS"/.libs/lib*.so* $libraries
    cp "$LAB_ZFS"/.libs/{zfs,zpool} /usr/sbin
}

# One pool has all the targets, since each would cost the emulated processor threads of its own.
create_pool() {
    modprobe spl spl_taskq_thread_priority=0 # or the threads that write the file starve
    modprobe zfs zfs_arc_max=$((1 << 30)) zfs_dirty_data_max=$((64 << 20)) zfs_fletcher_4_impl=scalar
    modprobe osd_zfs
    truncate --size 6G $TARGETS/disk
    zpool create -m none -o cachefile=none -O compression=off -O checksum=off lab $TARGETS/disk
}

# mount_target OST|MDT INDEX
mount_target() {
    local device=(-o localrecov "lab/$1$2") # or a restart would evict the clients on its own host
    [[ -n $LAB_ZFS ]] || device=(lustre-wbcfs)
    OSD_WBC_FSNAME=lab OSD_WBC_MGS_NID=${LAB_LUSTRE%:*} OSD_WBC_TGT_TYPE=$1 OSD_WBC_INDEX=$2 \
        OSD_WBC_PRIMARY_MDT=$(($2 == 0)) mount -t lustre "${device[@]}" "$TARGETS/$1$2" >/dev/null
}

# add_target OST|MDT INDEX
add_target() {
    local options=("--mgsnode=${LAB_LUSTRE%:*}")
    [[ $1$2 != MDT0 ]] || options=(--mgs)
    [[ $1 != MDT ]] || options+=(--param mdt.identity_upcall=NONE)
    mkdir "$TARGETS/$1$2"
    [[ -z $LAB_ZFS ]] ||
        mkfs.lustre --quiet --backfstype=zfs --fsname=lab "--${1,,}" --index="$2" "${options[@]}" "lab/$1$2" >/dev/null
    mount_target "$@"
}

start_lustre() {
    local index
    install_lustre
    mkdir $TARGETS
    hostname lab
    touch $LAB_LUSTRE_NETWORK
    mount --bind /proc/self/ns/net $LAB_LUSTRE_NETWORK
    ip link add lnet type dummy
    ip address add 192.0.2.1/24 dev lnet
    ip link set lnet up
    modprobe lnet 'networks=tcp(lnet)'
    modprobe mgc mgc_requeue_timeout_min=1
    modprobe -a lustre osd_wbcfs mgs mdt mdd lod osp ofd
    lctl set_param debug=0 timeout=20
    [[ -z $LAB_ZFS ]] || create_pool
    add_target MDT 0
    [[ -z $LAB_ZFS ]] || add_target MDT 1 # the in-memory servers cannot have a second
    for index in 0 1 2 3 4; do add_target OST $index; done
    lctl set_param 'mdt.*.identity_upcall=NONE'
}
