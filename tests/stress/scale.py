"""How the daemon's start, its memory and fsck grow with the number of files.

One file in a hundred is dirty, and the others are stubs. They are made on the brick and the PFS, in
the formats of docs/reference/formats.md, since a million would take half an hour through FUSE.
"""

import json
import os
import time
import uuid
from pathlib import Path

from bench.lab import bricks, place, processor_seconds, run, status, wait_until

PER_DIRECTORY = 1000
DIRTY_ONE_IN = 100


def clone(model: Path, directory: str, count: int) -> None:
    brick, facts = bricks()[0], model.stat()
    attributes = {
        name: os.getxattr(model, name)
        for name in ("trusted.spillway.tier", "trusted.glusterfs.mdata")
    }
    parent = uuid.UUID(bytes=os.getxattr(brick / directory, "trusted.gfid"))
    original = str(uuid.UUID(bytes=os.getxattr(model, "trusted.gfid")))
    (hidden,) = place("PFS").glob(f".spillway/copies/*/{original[:2]}/{original}.*")
    data, shown = hidden.read_bytes(), hidden.stat()
    for number in range(count):
        gfid = uuid.uuid4()
        text, path = str(gfid), f"{brick}/{directory}/{number}"
        fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
        is_dirty = number % DIRTY_ONE_IN == 0
        if is_dirty:
            os.write(fd, data)
        os.ftruncate(fd, facts.st_size)
        for name, value in (
            *list(attributes.items())[is_dirty:],
            ("trusted.gfid", gfid.bytes),
            ("trusted.gfid2path.0", f"{parent}/{number}".encode()),
        ):
            os.setxattr(fd, name, value)
        os.close(fd)
        handles, copies = (
            f"{brick}/.glusterfs/{text[:2]}/{text[2:4]}",
            f"{hidden.parent.parent}/{text[:2]}",
        )
        for each in (handles, copies):
            if not os.path.exists(each):
                os.makedirs(each, 0o700)
        os.link(path, f"{handles}/{text}")
        if is_dirty:
            continue
        copy = f"{copies}/{text}{hidden.suffix}"
        with open(copy, "wb") as file:
            file.write(data)
        os.utime(copy, ns=(shown.st_atime_ns, shown.st_mtime_ns))
        os.link(copy, f"{place('PFS')}/{directory}/{number}")


def resident_mib(name: str) -> float:
    text = Path(f"/proc/{run('pgrep', '-x', name).split()[0]}/status").read_text()
    return int(text.partition("RssAnon:")[2].split()[0]) / 1024


def start_daemon() -> float:
    """Returns the seconds until the status is complete."""
    start = time.monotonic()
    run("lab", "start", "daemon")
    wait_until(lambda: status()["complete"])
    return time.monotonic() - start


def main(counts: list[int]) -> bool:
    (place("MOUNT") / "model").write_bytes(b"x" * 100)
    for made in range(0, max(counts), PER_DIRECTORY):
        (place("MOUNT") / f"d{made}").mkdir()
    run("spillway", "evict", place("MOUNT") / "model")
    run("spillway", "drain", "--json")
    run("spillway", "throttle", "pause", "--json")
    made = 0
    for count in counts:
        run("lab", "kill", "daemon")
        while made < count:
            clone(bricks()[0] / "model", f"d{made}", PER_DIRECTORY)
            made += PER_DIRECTORY
        marker = bricks()[0] / ".glusterfs/spillway/fingerprinted"
        marker.unlink()  # so that the copies get their fingerprints, as after an upgrade
        starts = []  # the first makes the catalog, and the second adds the directories to it
        for _ in range(3):
            run("lab", "kill", "daemon")
            starts.append(f"{start_daemon():.1f}")
            wait_until(marker.is_symlink)
        memory, figures = resident_mib("spillwayd"), status()
        started, used = time.monotonic(), processor_seconds()
        report = json.loads(run("spillway", "fsck", "--json"))
        print(
            f"{report['files']} files: starts of {', '.join(starts)} s,"
            f" fsck {time.monotonic() - started:.1f} s"
            f" ({processor_seconds() - used:.1f} of processor);"
            f" MiB: daemon {memory:.0f}, brick {resident_mib('glusterfsd'):.0f}",
            flush=True,
        )
        if (
            report["files"] != made + 1
            or figures["dirty_files"] != made // DIRTY_ONE_IN
            or figures["dirty_files"] + figures["stub_files"] != made + 1
            or (place("MOUNT2") / f"d{made - PER_DIRECTORY}/7").read_bytes() != b"x" * 100
        ):
            return False
    return True
