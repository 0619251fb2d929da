"""How the daemon's start, its memory and fsck grow with the number of files.

One stub is made through the mount. The rest are cloned from it on the brick and the PFS, in the
formats of docs/reference/formats.md, since a million would take half an hour through FUSE.
"""

import json
import os
import time
import uuid
from pathlib import Path

from bench.lab import bricks, place, processor_seconds, run, status, wait_until

PER_DIRECTORY = 1000


def clone(model: Path, directory: str, count: int) -> None:
    (place("MOUNT") / directory).mkdir()
    run("spillway", "drain", "--json")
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
        os.ftruncate(fd, facts.st_size)
        for name, value in (
            *attributes.items(),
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
        copy = f"{copies}/{text}{hidden.suffix}"
        with open(copy, "wb") as file:
            file.write(data)
        os.utime(copy, ns=(shown.st_atime_ns, shown.st_mtime_ns))
        os.link(copy, f"{place('PFS')}/{directory}/{number}")


def resident_mib(name: str) -> float:
    text = Path(f"/proc/{run('pgrep', '-x', name).split()[0]}/status").read_text()
    return int(text.partition("RssAnon:")[2].split()[0]) / 1024


def main(counts: list[int]) -> bool:
    (place("MOUNT") / "model").write_bytes(b"x" * 100)
    run("spillway", "evict", place("MOUNT") / "model")
    made = 0
    for count in counts:
        while made < count:
            clone(bricks()[0] / "model", f"d{made}", PER_DIRECTORY)
            made += PER_DIRECTORY
        run("lab", "kill", "daemon")
        start, used = time.monotonic(), processor_seconds()
        run("lab", "start", "daemon")
        wait_until(lambda: status()["complete"])
        run("spillway", "drain", "--json")
        started, used_to_start = time.monotonic(), processor_seconds()
        memory = resident_mib("spillwayd")
        report = json.loads(run("spillway", "fsck", "--json"))
        print(
            f"{report['files']} files: start {started - start:.1f} s"
            f" ({used_to_start - used:.1f} of processor),"
            f" fsck {time.monotonic() - started:.1f} s"
            f" ({processor_seconds() - used_to_start:.1f});"
            f" MiB: daemon {memory:.0f}, brick {resident_mib('glusterfsd'):.0f}",
            flush=True,
        )
        if (
            report["files"] != made + 1
            or (place("MOUNT2") / f"d{made - PER_DIRECTORY}/7").read_bytes() != b"x" * 100
        ):
            return False
    return True
