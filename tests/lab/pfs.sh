# shellcheck shell=bash
# The lab's PFS. Its storage is at $LAB/pfs-device, and each server mounts the directory root of that at $LAB/pfs.

create_gluster_pfs() {
    local i bricks=()
    for ((i = 0; i < LAB_PFS_REPLICAS; i++)); do
        make_device disk$i "$LAB_PFS_SIZE" "$LAB_PFS_BANDWIDTH" 0 "$LAB_PFS_LATENCY"
        bricks+=("$HOST:$LAB/disk$i/data")
    done
    gluster_volume create pfs replica "$LAB_PFS_REPLICAS" "${bricks[@]}" force
    gluster_volume start pfs
    mount_volume pfs pfs-device "$LAB_PFS_REPLICAS"
}

# The kernel's server, for NFS 4 alone, which needs no port mapper.
start_nfs_server() {
    local squash=no_root_squash
    ((LAB_SQUASH == 0)) || squash=root_squash
    mount -t tmpfs tmpfs /var/lib/nfs
    mkdir /var/lib/nfs/v4recovery
    touch /var/lib/nfs/etab
    mount -t nfsd nfsd /proc/fs/nfsd
    exportfs -i -o "rw,fsid=0,no_subtree_check,$squash" "*:$LAB/pfs-device/root"
    service mountd rpc.mountd --foreground --no-nfs-version 3
    rpc.nfsd --no-nfs-version 3 --grace-time 10 8
}

create_pfs() {
    if [[ $LAB_PFS_TYPE == lustre ]]; then
        mkdir "$LAB/pfs-device"
        mount -t lustre -o user_xattr "$LAB_LUSTRE" "$LAB/pfs-device"
        rm -rf "$LAB/pfs-device/root" # of an earlier lab in this machine
    elif ((LAB_PFS_REPLICAS)); then
        create_gluster_pfs
    else
        make_device pfs-device "$LAB_PFS_SIZE" "$LAB_PFS_BANDWIDTH" 0 "$LAB_PFS_LATENCY"
    fi
    mkdir "$LAB/pfs-device/root"
    ((LAB_SQUASH == 0)) || chown nobody:nogroup "$LAB/pfs-device/root"
    ((LAB_SQUASH == 0 || LAB_PFS_REPLICAS == 0)) || gluster_volume set pfs server.root-squash on
    [[ $LAB_PFS_TYPE != nfs ]] || start_nfs_server
}

# On NFS and Lustre, each server that calls this is a client of its own.
mount_pfs() {
    case $LAB_PFS_TYPE in
    xfs) mount --bind "$LAB/pfs-device/root" "$LAB/pfs" ;;
    lustre) mount -t lustre -o user_xattr "$LAB_LUSTRE/root" "$LAB/pfs" ;;
    nfs) mount -t nfs 192.0.2.1:/ "$LAB/pfs" ;;
    esac
}

start_pfs() {
    mountpoint -q "$LAB/pfs" || mount_pfs
}
