# shellcheck shell=bash
# An emulated machine with the host's files and no network, for what the host's kernel lacks.

# The machine has it at /run/share.
SHARE=$(mktemp -d)
trap 'rm -rf "$SHARE"' EXIT

make_initramfs() {
    local root=$SHARE/initramfs file count=10
    mkdir -p "$root/modules"
    cp /bin/busybox "$root"
    cp "$SOURCE_ROOT/tests/lab/boot" "$root/init"
    while read -r file; do
        cp "$file" "$root/modules/$((count++))"
    done < <(modprobe -S "$1" --show-depends -a virtio_pci 9pnet_virtio 9p overlay |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
    (cd "$root" && find . | busybox cpio -o -H newc 2>/dev/null) >"$SHARE/initramfs.cpio"
}

# run_in_machine KERNEL INIT...: INIT writes its status to /run/share/status, which this returns.
run_in_machine() {
    make_initramfs "$1"
    {
        printf 'cd %q\nexec' "$PWD"
        printf ' %q' "${@:2}"
    } >"$SHARE/start"

    setpriv --pdeathsig KILL qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 4G \
        -nodefaults -display none -no-reboot -nic none \
        -kernel "/boot/vmlinuz-$1" -initrd "$SHARE/initramfs.cpio" \
        -append 'console=ttyS0 loglevel=5 panic=-1 oops=panic mitigations=off' \
        -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
        -virtfs "local,path=$SHARE,mount_tag=share,security_model=none" \
        -serial "file:$SHARE/console" -serial stdio
    if [[ ! -s $SHARE/status ]]; then
        tail -n 60 "$SHARE/console" >&2
        die "the machine stopped before the command had ended"
    fi
    return "$(<"$SHARE/status")"
}
