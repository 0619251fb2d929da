#!/usr/bin/env bats
# lab: --pfs-type nfs --servers 2 --brick-size 128M --set quiet-time=200ms
# only with: SPILLWAY_ALL
# The kernel's NFS as the PFS, with default mount options.
load sites

@test "twice the buffer is written from two servers, and every byte verifies" {
    spillway doctor
    oversubscribe
}

@test "files from both servers land under the right name when a directory is replaced again and again" {
    replace_directory 3
}

@test "what the servers have cached does not hide what someone else does on the PFS" {
    put own 100K
    spillway evict "$M/own"
    [ ! -e "$M/new" ]
    put_on_pfs new 100K
    eventually cmp "$REF/new" "$M/new"
    mv "$P/new" "$P/own"
    spillway refresh "$M"
    cmp "$REF/new" "$M2/own"
    [ ! -e "$M2/new" ]
}

@test "an ACL that NFS 4 cannot store stays in the volume, and the copy is its owner's alone" {
    put f 1K
    setfacl -m u:1234:- "$M/f"
    spillway evict "$M/f"
    spillway refresh "$M"
    [ "$(stat -c %a "$P/f")" = 600 ]
    [[ $(getfacl -cp "$M2/f") == *user:1234:---*other::r--* ]]
}

@test "doctor names nocto" {
    lab on-server mount -t nfs -o nocto,nosharecache 192.0.2.1:/ /run/lab/pfs
    run -1 spillway doctor
    lab on-server umount --lazy /run/lab/pfs
    [[ $output == *'spillway-lab2: '*'without nocto'* ]]
}

# export_with OPTIONS
export_with() {
    exportfs -i -o "rw,fsid=0,no_subtree_check,$1" '*:/run/lab/pfs-device/root'
    exportfs -f
}

@test "enable names the option of an export that squashes more than root, or to another user" {
    local all_squash anonymous
    spillway disable --yes --recall
    mkdir -m 777 "$SPILLWAY_PFS/other"
    export_with root_squash,anonuid=77,anongid=77
    anonymous=$(spillway enable --yes --pfs /run/lab/pfs/other 2>&1) || true
    export_with no_root_squash,all_squash
    all_squash=$(spillway enable --yes --pfs /run/lab/pfs/other 2>&1) || true
    export_with no_root_squash
    rm -r "$SPILLWAY_PFS/other"
    spillway enable --yes --pfs /run/lab/pfs
    lab remount
    echo "$anonymous $all_squash"
    [[ $anonymous == *'anonuid=65534'* && $all_squash == *'all_squash'* ]]
}
