"""staging_faults.py CASE: the staging service under faults. A file has at most 1 MiB."""

import gc
import io
import json
import os
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import spillway_staging as sw
from arrays import FAR, MIB, NEAR, attach_far, eventually, node, noise, refused

GROUP = int(os.environ["SPILLWAY_STAGING_GROUP"])
VARIABLES = Path(os.environ["V"])
PART = MIB // 8  # elements in one file


def run(*command):
    """Without the sanitizer's library, under which pgrep hangs."""
    words = ["env", "-u", "LD_PRELOAD", *map(str, command)]
    return subprocess.check_output(words, text=True).strip()


def start_redis():
    """Returns once the broker has reconnected."""
    run("lab", "start", "redis")
    eventually(lambda: json.loads(run("spillway", "staging", "status", "--json"))["healthy"])


def files(name, version):
    return sorted(path.name for path in (VARIABLES / name / str(version)).glob("*.npy"))


def versions(staging, name):
    return [entry.version for entry in staging.entries(name)]


def reserved_arrays():
    for size in (PART, 5 * MIB):  # the second is larger than the node's memory
        with NEAR.reserve("a", 0, [size], "f8") as array:
            array[...] = 1
            part = array[:100]
        part[...] = 2
        assert (NEAR.get("a", 0, np.s_[0:size]) == 1).all()
        NEAR.delete("a")
        NEAR.put("b", 0, np.full(PART, 3.0))
        assert (array[100:] == 1).all()
        NEAR.delete("b")

    with refused(KeyError, "mine"), NEAR.reserve("a", 1, [PART], "f8") as array:
        part = array[:100]
        raise KeyError("mine")
    with NEAR.reserve("b", 1, [PART], "f8") as other:
        other[...] = 4
    part[...] = 5
    assert (NEAR.get("b", 1) == 4).all()

    NEAR.retain("b", 1)
    with refused(sw.StagingError, "older than"), NEAR.reserve("b", 2, [PART], "f8") as late:
        late[...] = 6
        NEAR.put("b", 3, np.full(PART, 7.0))
    NEAR.put("b", 4, np.full(PART, 8.0))
    assert (late == 6).all()

    del array, part, other, late
    gc.collect()
    NEAR.delete("b")
    for version in range(8):  # the memory is shared again
        NEAR.put("c", version, noise(version, PART))
        assert np.array_equal(NEAR.get("c", version), noise(version, PART))
    NEAR.delete("c")
    NEAR.detach()
    eventually(lambda: node()["used_bytes"] == 0)


def direct_transfer():
    """Rows that straddle frames, from two pieces; and then a caller who lacks the secret."""
    far, data, box = attach_far(), noise(1, (700, 301)), np.s_[3:690, 7:300]
    before = node(FAR)
    NEAR.put("d", 0, data[:400])
    NEAR.put("d", 0, data[400:], origin=(400, 0))
    for _ in range(2):
        assert np.array_equal(far.get("d", 0, box, timeout=60), data[box])
    assert node(FAR)["received_bytes"] == before["received_bytes"] + data[box].nbytes
    assert node(FAR)["memory_gets"] == before["memory_gets"] + 2

    key = run("redis-cli", "--scan", "--pattern", f"*:address:{node()['id']}")
    _, port, host = run("redis-cli", "get", key).split()
    with socket.create_connection((host, int(port))) as stranger:
        stranger.sendall(b"\2" + bytes(16) + struct.pack(">I", 2) + bytes(16) + b"{}")
        assert len(stranger.makefile("rb").read()) == 17  # the greeting
    eventually(lambda: NEAR.entries("d")[0].durable_bytes == data.nbytes)


def forked_views():
    def use_memory_again(name):
        NEAR.delete(name)
        for version in range(3):
            with NEAR.reserve("other", version, [PART], "f8") as array:
                array[...] = -7

    for name in "ab":
        NEAR.put(name, 0, noise(0, PART))
    with sw.attach("forking") as staging:
        parents, childs = staging.view("a", 0), staging.view("b", 0)
        parent, child = socket.socketpair()
        if (pid := os.fork()) == 0:
            parent.close()
            del parents
            child.send(b".")
            child.recv(1)
            is_intact = np.array_equal(childs, noise(0, PART))
            with refused(sw.StagingError, "attach again"):
                staging.entries()
            os._exit(0 if is_intact else 1)
        child.close()
        parent.recv(1)
        del childs
        staging.entries()
    use_memory_again("a")
    use_memory_again("b")
    parent.send(b".")
    assert os.waitpid(pid, 0)[1] == 0
    assert np.array_equal(parents, noise(0, PART))


def overwritten_files():
    far, whole = attach_far(), noise(0, 2 * PART)
    for name, writer, durable in (("a", NEAR, False), ("b", far, False), ("c", far, True)):
        NEAR.put(name, 0, whole, durable=True)
        old = set(files(name, 0))
        # Neither covers the first file alone.
        writer.put(name, 0, whole[:100] + 1, durable=durable)
        writer.put(name, 0, whole[100:] + 1, [100], durable=durable)
        eventually(lambda name=name, old=old: not old & set(files(name, 0)))
        eventually(lambda name=name: NEAR.entries(name)[0].durable_bytes == whole.nbytes)
        assert np.array_equal(NEAR.get(name, 0), whole + 1)


def later_put_counts():
    far = attach_far()
    NEAR.put("a", 0, [1, 1, 1, 1])
    far.put("a", 0, [2, 2], [1])
    assert NEAR.get("a", 0).tolist() == far.get("a", 0).tolist() == [1, 2, 2, 1]


def last_copies():
    NEAR.retain("a", 1)
    NEAR.put("a", 0, [0, 0])
    NEAR.put("a", 1, [1])
    assert versions(NEAR, "a") == [0, 1]
    NEAR.put("a", 1, [1], [1])
    assert versions(NEAR, "a") == [1]

    NEAR.retain("b", 2)
    NEAR.put("b", 0, [0, 0], durable=True)
    for version in range(1, 5):
        NEAR.put("b", version, [version] * 2)
    assert versions(NEAR, "b") == [0, 3, 4] and NEAR.get("b", 0).tolist() == [0, 0]
    NEAR.put("b", 5, [5, 5], durable=True)
    eventually(lambda: not (VARIABLES / "b/0").exists())
    assert versions(NEAR, "b") == [4, 5]

    far = attach_far()
    NEAR.retain("c", 2)
    for version in range(6):
        (NEAR, far)[version % 2].put("c", version, [version])
    eventually(lambda: versions(NEAR, "c") == [4, 5])


def forgeries():
    far = attach_far()
    NEAR.retain("kept", 3)
    for name in ("all", "kept"):
        NEAR.put(name, 1, [1], durable=True)
        NEAR.put(name, 2, [2], durable=True)
    NEAR.put("memory", 1, [1])
    NEAR.entries()
    prefix = run("redis-cli", "keys", "spillway:1:staging:*:nodes").removesuffix("nodes")
    record = f"{time.time_ns() + 10**12:016x} {0:016x} 0:1"

    run("redis-cli", "hset", f"{prefix}variable:{GROUP}/all", "keep", 1)
    run("redis-cli", "hset", f"{prefix}variable:{GROUP}/memory", "owner", 1235)
    for version in (7, 8, 9):
        run("redis-cli", "zadd", f"{prefix}versions:{GROUP}/kept", 0, f"{version:016x}")
        (member,) = run("redis-cli", "zrange", f"{prefix}pieces:{GROUP}/kept/1", 0, -1).splitlines()
        run("redis-cli", "zadd", f"{prefix}pieces:{GROUP}/kept/{version}", 0, member)
    for event in (
        f"keep {GROUP}/all 1",
        f"put {GROUP}/all 1 {record}",
        f"put {GROUP}/memory 1 {record}",
        f"forget {GROUP}/memory 1 1 {2**63}",
    ):
        for signature in ("", "0" * 32 + " "):
            run("redis-cli", "publish", f"{prefix}events", signature + event)
    far.entries()  # by now both nodes have heard those

    member = ("setpriv", "--reuid=1235", f"--regid={GROUP}", "--clear-groups")
    removal = (*member, "spillway", "staging", "rm", "memory")
    answer = subprocess.run(removal, env=FAR, capture_output=True, text=True, check=False)
    for name in ("all", "kept"):
        far.put(name, 3, [3], durable=True)
    found = (
        "belongs to user 0" in answer.stderr,
        *(versions(NEAR, name) for name in ("all", "kept", "memory")),
    )
    assert found == (True, [1, 2, 3], [1, 2, 3], [1]), found
    assert NEAR.get("all", 1).tolist() == NEAR.get("memory", 1).tolist() == [1]
    far.put("kept", 4, [4], durable=True)
    eventually(lambda: not (VARIABLES / "kept/1").exists())
    assert files("kept", 2) and files("all", 1)


def missed_events():
    """Redis drops a subscriber whose buffer overflows. Here it also keeps it out for a while."""
    far = attach_far()
    NEAR.retain("kept", 1)
    for name in ("deleted", "overwritten", "kept"):
        NEAR.put(name, 0, [1])
    NEAR.entries()
    run("redis-cli", "acl", "setuser", "default", "-subscribe")
    try:
        run("redis-cli", "client", "kill", "type", "pubsub")
        far.put("overwritten", 0, [2], durable=True)
        far.retain("kept", 0)
        far.delete("deleted", 0)
    finally:
        run("redis-cli", "acl", "setuser", "default", "+subscribe")
    eventually(lambda: len(run("redis-cli", "client", "list", "type", "pubsub").splitlines()) == 2)
    far.entries()

    assert NEAR.get("overwritten", 0, np.s_[0:1]).tolist() == [2]
    with refused(sw.MissingError, "missing"):
        NEAR.get("deleted", 0, np.s_[0:1])
    NEAR.put("kept", 1, [1])
    assert versions(NEAR, "kept") == [0, 1]


def subscription_in_outage():
    far = attach_far()
    for name in ("shared", "own"):
        NEAR.put(name, 0, [0])
    NEAR.entries()
    run("lab", "kill", "redis")
    far.put("shared", 1, [1])
    for name in ("shared", "own"):
        NEAR.put(name, 2, [2])
    assert next(NEAR.subscribe("own", first=1, timeout=0)) == 2
    with refused(sw.MissingError, "Redis"):
        next(NEAR.subscribe("shared", first=1, timeout=0))
    start_redis()
    following = NEAR.subscribe("shared", timeout=90)
    assert [next(following) for _ in range(3)] == [0, 1, 2]


def begin_durable_put(name, parts):
    """Writes three of the parts, as the library does. Returns the connection."""
    attach, spool, part, float64 = 0, 3, 4, 12
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(FAR["SPILLWAY_STAGING_SOCKET"])

    def call(op, resource=0, number=0):
        box = (1, *[0] * 8, parts * PART, *[0] * 7)
        head = (1, op, 0, float64, 0, resource, number, 0)
        connection.send(struct.pack("4I4Q17Q88s32s", *head, *box, name.encode(), b""))
        reply, fds, _, _ = socket.recv_fds(connection, 184, 1)
        error, _, _, _, resource, offset = struct.unpack_from("4i2Q", reply)
        assert error == 0
        for fd in fds:
            os.pwrite(fd, np.full(PART, 2.0).tobytes(), offset)
            os.close(fd)
        return resource

    call(attach, number=GROUP)
    resource = call(spool)
    for number in range(3):
        call(part, resource, number)
    return connection


def store_in_first_format(name, array):
    (VARIABLES / name / "0").mkdir(parents=True)
    (VARIABLES / name / ".variable").symlink_to("1 0 12 1 0")
    for start in range(0, len(array), PART):
        content, path = io.BytesIO(), VARIABLES / name / f"0/1234-{start:x}.npy"
        np.save(content, array[start : start + PART])
        path.write_bytes(content.getvalue())
        path.chmod(0o440)


def killed_put():
    NEAR.put("a", 0, np.ones(4 * PART), durable=True)
    old = files("a", 0)
    store_in_first_format("b", noise(0, 2 * PART))
    with begin_durable_put("a", 4):
        run("spillway", "staging", "restore")
        assert (sw.attach("reader").get("a", 0) == 1).all()
        assert len(files("a", 0)) == 7
        assert NEAR.entries("a")[0].pieces == 4
        run("lab", "kill", "staged")
    run("lab", "kill", "redis")
    run("lab", "start", "staged")
    staging = sw.attach("again")
    assert (staging.get("a", 0, np.s_[0 : 4 * PART]) == 1).all()
    start_redis()
    run("spillway", "staging", "restore")
    assert (staging.get("a", 0) == 1).all()
    eventually(lambda: files("a", 0) == old)
    assert np.array_equal(staging.get("b", 0), noise(0, 2 * PART))
    staging.put("b", 1, [1.0], durable=True)
    assert versions(staging, "b") == [0, 1]


globals()[sys.argv[1]]()
