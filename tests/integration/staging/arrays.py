"""arrays.py CASE: the staging service through its Python package. The budget is 32 MiB."""

import contextlib
import json
import os
import random
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import spillway_staging as sw

MIB = 1 << 20
REF = Path(os.environ["REF"])
FAR = {**os.environ, "SPILLWAY_STAGING_SOCKET": os.environ["SPILLWAY_STAGING_SOCKET2"]}
TYPES = ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16")


def attach_far():
    os.environ["SPILLWAY_STAGING_SOCKET"] = FAR["SPILLWAY_STAGING_SOCKET"]
    try:
        return sw.attach("far")
    finally:
        del os.environ["SPILLWAY_STAGING_SOCKET"]


def node(environment=None):
    command = ("spillway", "staging", "status", "--json")
    return json.loads(subprocess.check_output(command, env=environment))["nodes"][0]


def eventually(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def refused(kind, pattern):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), error
    else:
        raise AssertionError(f"nothing said {pattern}")


def noise(seed, shape, dtype="f8"):
    return (np.random.default_rng(seed).integers(0, 100, shape) - 1).astype(dtype)


def random_box(rng, shape):
    starts = [rng.randrange(side) for side in shape]
    return tuple(slice(start, rng.randint(start + 1, shape[d])) for d, start in enumerate(starts))


def moved(box, base):
    return tuple(slice(part.start + base, part.stop + base) for part in box)


def tiles(rng, box, depth):
    d = rng.randrange(len(box))
    if depth == 0 or box[d].stop - box[d].start < 2:
        return [box]
    cut = rng.randint(box[d].start + 1, box[d].stop - 1)
    halves = (slice(box[d].start, cut), slice(cut, box[d].stop))
    return [
        tile for half in halves for tile in tiles(rng, (*box[:d], half, *box[d + 1 :]), depth - 1)
    ]


def check_box(reader, name, version, box, base, model, known):
    if known[box].all():
        for read in (reader.get, reader.view):
            found = read(name, version, moved(box, base))
            assert found.dtype == model.dtype and np.array_equal(found, model[box]), (name, box)
        return
    holes = np.argwhere(~known[box]) + [part.start + base for part in box]
    region = ",".join(
        f"{low}:{high + 1}" for low, high in zip(holes.min(0), holes.max(0), strict=True)
    )
    with refused(sw.MissingError, re.escape(f"[{region}]")):
        reader.get(name, version, moved(box, base))


def overlapping_puts():
    """On one node, the later put counts."""
    for seed in range(150):
        rng, name = random.Random(seed), f"v{seed % 70}"  # one for each type and dimensions
        dimensions, base = 1 + seed % 5, rng.choice((0, 1021, (1 << 62) - 300))
        shape = [rng.randint(1, (250, 30, 10, 6, 4)[dimensions - 1]) for _ in range(dimensions)]
        model, known = np.zeros(shape, TYPES[seed % len(TYPES)]), np.zeros(shape, bool)
        for number in range(rng.randint(1, 30)):
            box = (
                random_box(rng, shape)
                if number or seed % 3
                else tuple(slice(0, side) for side in shape)
            )
            model[box], known[box] = noise((seed, number), model[box].shape, model.dtype), True
            origin = [part.start + base for part in box]
            if number % 2:
                NEAR.put(name, seed, model[box], origin, durable=rng.random() < 0.03)
            else:
                with NEAR.reserve(name, seed, model[box].shape, model.dtype, origin) as array:
                    array[...] = model[box]
        for _ in range(10):
            check_box(NEAR, name, seed, random_box(rng, shape), base, model, known)
        NEAR.delete(name, seed)


def two_nodes():
    """Tiles from both, some of them left out, read from both."""
    far = attach_far()
    for seed in range(25):
        rng = random.Random(seed)
        dimensions = 1 + seed % 5
        shape = [(20000, 150, 28, 12, 7)[dimensions - 1]] * dimensions
        model, known = noise(seed, shape, "c16"), np.zeros(shape, bool)
        for number, tile in enumerate(tiles(rng, tuple(slice(0, side) for side in shape), 3)):
            if number == 0 or rng.random() < 0.9:
                known[tile] = True
                rng.choice((NEAR, far)).put(
                    f"w{seed}", 0, model[tile], [part.start for part in tile]
                )
        assert far.entries(f"w{seed}")[0].bytes == known.sum() * 16
        for reader in (NEAR, far) * 3:
            check_box(reader, f"w{seed}", 0, random_box(rng, shape), 0, model, known)


def bad_requests():
    NEAR.put("a", 1, np.ones((4, 4), "f4"))
    for box, pattern in (
        (np.s_[3:1, 0:4], "inverted in dimension 0"),
        (np.s_[0:4, 2:2], "empty in dimension 1"),
        (np.s_[-1:4, 0:4], "negative"),
        (np.s_[0 : 1 << 64, 0:4], "overflows"),
        (np.s_[0 : 1 << 40, 0 : 1 << 40], "overflows"),
        (np.s_[0:4:2, 0:4], "without a step"),
        (np.s_[0:4], "has 2 dimensions, not 1"),
    ):
        for read in (NEAR.get, NEAR.view):
            with refused(sw.InvalidError, pattern):
                read("a", 1, box)
    for handle in (NEAR, attach_far()):
        with refused(sw.InvalidError, "type of a is float32, not float64"):
            handle.put("a", 2, np.ones((4, 4)))
        with refused(sw.InvalidError, "type of a is float32, not int32"):
            handle.get("a", 1, dtype="i4")
    for name, array, pattern in (
        ("", [1], "1 to 80 bytes"),
        ("n" * 81, [1], "1 to 80 bytes"),
        ("s", ["text"], "cannot be staged"),
        ("z", 3.0, "1 to 8 dimensions"),
        ("e", np.ones((0, 2)), "empty"),
    ):
        with refused(sw.InvalidError, pattern):
            NEAR.put(name, 0, array)
    with refused(sw.InvalidError, "no token"):
        sw.join("1:zz")
    assert [(entry.name, entry.version) for entry in NEAR.entries()] == [("a", 1)]


def views():
    array = noise(0, (64, 64))
    NEAR.retain("v", 2)
    NEAR.put("v", 0, array)
    with sw.join(NEAR.token) as other:
        whole, part = other.view("v", 0), other.view("v", 0, np.s_[8:16, 4:])
    assert np.shares_memory(whole, part) and not whole.flags.writeable
    for version in range(1, 10):
        NEAR.put("v", version, array + version)
    assert [entry.version for entry in NEAR.entries("v")] == [8, 9]
    assert np.array_equal(whole, array) and np.array_equal(part, array[8:16, 4:])
    with refused(sw.StagingError, "older than the 2 that are kept"):
        NEAR.put("v", 3, array)
    with refused(KeyError, "mine"), NEAR.reserve("v", 10, (4, 4), "f8"):
        raise KeyError("mine")
    assert not NEAR.entries("v", 10)


def retention():
    """It can be set and raised once the variable has versions."""
    for version in range(3):
        NEAR.put("r", version, [version])
    NEAR.retain("r", 2)
    assert [entry.version for entry in NEAR.entries("r")] == [1, 2]
    NEAR.put("r", 3, [3])
    assert [entry.version for entry in NEAR.entries("r")] == [2, 3]
    NEAR.retain("r", 10)
    for version in (4, 5):
        NEAR.put("r", version, [version])
    assert [entry.version for entry in NEAR.entries("r")] == [2, 3, 4, 5]


def series():
    """Puts that free nothing get memory ahead, within the budget, and never each other's."""
    sizes = MIB, 300_001, 2 * MIB + 4097
    for version in range(3):
        NEAR.put("series0", version, np.full(MIB, version, "u1"))
    eventually(lambda: node()["idle_bytes"] >= MIB)
    for version in range(3, 16):
        for index, size in enumerate(sizes):
            NEAR.put(f"series{index}", version, np.full(size, 16 * index + version, "u1"))
        memory = node()
        assert memory["used_bytes"] + memory["idle_bytes"] <= 32 * MIB
    for index, size in enumerate(sizes):
        for version in range(3, 16):
            got = NEAR.get(f"series{index}", version, np.s_[0:size])
            assert (got == 16 * index + version).all()
        NEAR.delete(f"series{index}")


def waiting():
    far = attach_far()
    for writer in (sw.attach("near"), far):
        name, seen = f"s{writer is far}", []

        def follow(name=name, seen=seen):
            seen.append(NEAR.get(name, 3, np.s_[0:4], timeout=90).tolist())
            for version in NEAR.subscribe(name, np.s_[0:4], first=4, timeout=90):
                seen.append(version)
                if version == 9:
                    return

        reader = threading.Thread(target=follow)
        reader.start()
        for version, start in ((3, 0), (3, 2), (5, 0), (6, 0), (6, 2), (9, 2), (9, 0)):
            writer.put(name, version, [start, start + 1], [start])
        reader.join()
        assert seen == [[0, 1, 2, 3], 6, 9], seen
        with refused(sw.MissingError, r"version 5 of s\w+ is missing \[2:4\]"):
            NEAR.get(name, 5, np.s_[0:4], timeout=0.3)
    with refused(sw.MissingError, "has no variable"):
        NEAR.get("nothing", 0)


def crashes():
    """What a killed process held comes back, and what it had not committed is not seen."""
    NEAR.put("c", 0, np.ones(MIB))
    child = """
import os, numpy as np, spillway_staging as sw
s = sw.attach("doomed")
view = s.view("c", 0)
with s.reserve("c", 1, [1 << 20], "f8") as half:
    half[:1000] = 1
    print(flush=True)
    input()
"""
    with subprocess.Popen(
        (sys.executable, "-c", child), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        NEAR.delete("c", 0)
        assert node()["used_bytes"] == 16 * MIB
        process.kill()
    eventually(lambda: node()["used_bytes"] == 0)
    assert not NEAR.entries("c")
    eventually(lambda: "doomed" not in json.dumps(node()))


def over_budget():
    """What has been read goes first. A put succeeds even if it is too large, or all is held."""
    for version in range(3):
        NEAR.put("b", version, noise(version, MIB))
    NEAR.get("b", 1)
    for version in (3, 4):
        NEAR.put("b", version, noise(version, MIB))
    assert [entry.version for entry in NEAR.entries("b") if entry.durable_bytes] == [1]
    held = [NEAR.view("b", version) for version in (0, 2, 3, 4)]
    NEAR.put("b", 5, noise(5, MIB))
    with NEAR.reserve("b", 6, [5 * MIB], "f8") as array:
        array[...] = noise(6, 5 * MIB)
    assert node()["used_bytes"] <= 32 * MIB and np.array_equal(held[0], noise(0, MIB))
    for version in range(7):
        assert np.array_equal(
            NEAR.get("b", version), noise(version, 5 * MIB if version == 6 else MIB)
        )
    assert NEAR.entries("b", 6)[0].pieces == 16


def prefetching():
    """The far node reads a corner of every other version."""
    far, box = attach_far(), np.s_[0:100, 0:100]
    for version in range(7):
        before = node(FAR)
        NEAR.put("p", version, noise(version, (1024, 1024)))
        if version % 2:
            continue
        if version >= 4:
            eventually(
                lambda before=before: node(FAR)["prefetched_bytes"] > before["prefetched_bytes"]
            )
        assert np.array_equal(far.get("p", version, box), noise(version, (1024, 1024))[box])
        if version >= 4:
            assert node(FAR)["memory_gets"] == before["memory_gets"] + 1
            assert node(FAR)["prefetched_bytes"] == before["prefetched_bytes"] + 100 * 100 * 8
    assert NEAR.entries("p", 5)[0].durable_bytes == 0


def put_file(name, path, *options):
    command = ("spillway", "staging", "put", name, "0", path, *options)
    return subprocess.run(command, capture_output=True, text=True, check=False)


def npy_files():
    """As NumPy saves them, in any order, byte order and version of the format."""
    for number, dtype in enumerate((*TYPES, ">i2", ">f8", ">c8")):
        array = noise(number, (3, 4, 5), dtype)
        with open(REF / "in.npy", "wb") as file:
            np.lib.format.write_array(
                file, np.asfortranarray(array) if number % 2 else array, (1 + number % 3, 0)
            )
        assert put_file(f"n{number}", REF / "in.npy", "--origin", "1, 0, 7").returncode == 0
        subprocess.check_output(
            (
                "spillway",
                "staging",
                "get",
                f"n{number}",
                "latest",
                REF / "out.npy",
                "--box",
                "2:4,:,8:",
            )
        )
        found = np.load(REF / "out.npy")
        assert found.dtype == array.dtype.newbyteorder("=") and np.array_equal(
            found, array[1:3, :, 1:]
        )

    whole = (REF / "in.npy").read_bytes()
    (REF / "short.npy").write_bytes(whole[:-1])
    (REF / "text.npy").write_text("1,2,3\n" * 9)
    np.savez(REF / "zip.npz", a=array)
    for name, bad in (
        ("record", np.zeros(2, "i4,f4")),
        ("words", ["a"]),
        ("scalar", 1),
        ("empty", np.ones((2, 0))),
    ):
        np.save(REF / name, bad)
    for name, cause in (
        ("short.npy", "truncated"),
        ("text.npy", "no .npy"),
        ("zip.npz", "archive"),
        ("record.npy", "records"),
        ("words.npy", "not booleans"),
        ("scalar.npy", "no dimensions"),
        ("empty.npy", "empty"),
    ):
        result = put_file("bad", REF / name)
        assert result.returncode == 1 and cause in result.stderr, result
    assert not NEAR.entries("bad")


def persisting():
    far, array = attach_far(), noise(0, (1500, 700))
    name = "../a b/%$(x)\n\udcff"
    NEAR.put(name, 7, array[:900])
    far.put(name, 7, array[900:, :300], (900, 0))
    with refused(sw.MissingError, r"\[900:1500,300:700\]"):
        NEAR.persist(name, 7)
    NEAR.put(name, 7, array[900:, 300:], (900, 300))
    path = NEAR.persist(name, 7)
    elsewhere = Path(os.environ["SPILLWAY_MOUNT2"]) / path.relative_to(os.environ["SPILLWAY_MOUNT"])
    assert np.array_equal(np.load(elsewhere), array)
    eventually(
        lambda: [(entry.name, entry.durable_bytes) for entry in NEAR.entries(name)]
        == [(name, array.nbytes)]
    )
    far.delete(name)
    assert not elsewhere.parent.exists()
    eventually(lambda: not NEAR.entries(name))
    NEAR.detach()
    with refused(sw.StagingError, "detached"):
        NEAR.entries()


NEAR = sw.attach("near")
if __name__ == "__main__":
    globals()[sys.argv[1]]()
