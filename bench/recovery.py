"""What the loss of a brick costs a job that reads staged input, and what being ready costs."""

import itertools
import os
import random
import shutil
import signal
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .figure import Figure, Samples, interleave, paired
from .inputs import Job, Victim, all_is_patched, make_source, orders, stage
from .lab import MIB, backing_directories, drop_caches, fio_jobs, place, run, wait_until
from .source import Source

RATES = (34e6, 6e6)
MOMENTS = {"before": False, "midway": True}
ALL_PATTERNS = ("sequential", "backward", "random", "8 readers")
SIZES = {64: ALL_PATTERNS, 256: ALL_PATTERNS, 1024: ("sequential",)}
UNLIMITED = float("inf")


def disturb(source: Source, job: Job, midway: bool) -> dict[str, float]:
    """A delay is over the undisturbed runs on either side, less detection."""
    hurried = Job(job.name, job.orders, min(job.compute_seconds, MIB / max(RATES)))
    before, _ = hurried.run()
    victim = Victim(job.name)
    source.reset(source.bytes_per_second.value)
    seconds, late = job.run(victim, midway)
    source.bytes_per_second.value, rate = UNLIMITED, source.bytes_per_second.value
    wait_until(all_is_patched)
    source.bytes_per_second.value = rate
    victim.revive()
    after, _ = hurried.run()
    return {
        "delay": seconds - (before + after) / 2 - victim.dying_seconds,
        "noise": abs(before - after),
        "detection": victim.dying_seconds,
        "transfer": len(victim.stripes) * MIB / rate,
        "transfer of the unread": len(late & victim.stripes) * MIB / rate,
        "fetched": source.sent_bytes.value / MIB,
        "lost": len(victim.stripes),
    }


def trials(source: Source, job: Job, rounds: int) -> Iterator[tuple[str, Samples]]:
    for moment, midway in MOMENTS.items():
        results = [disturb(source, job, midway) for _ in range(rounds)]
        yield moment, {key: [result[key] for result in results] for key in results[0]}


def reading(rounds: int) -> Iterator[Figure]:
    source = Source()
    volumes: Samples = {"fetched": [], "lost": []}
    for size, patterns in SIZES.items():
        make_source("input", size)
        source.reset(UNLIMITED)
        stage(source, "input")
        for rate, pattern in itertools.product(RATES, patterns):
            source.reset(rate)
            for moment, samples in trials(source, Job("input", orders(pattern, size)), rounds):
                for key, values in volumes.items():
                    values.extend(samples.pop(key))
                yield Figure(
                    f"{size} MiB, {rate / 1e6:.0f} MB/s, {pattern}, {moment}",
                    paired(samples["delay"], samples["transfer"]),
                    high=1.1,
                    unit="s",
                    samples=samples,
                )
    worst = max(paired(volumes["fetched"], volumes["lost"]))
    yield Figure("fetched over lost, at worst", [worst], high=1.05, unit="MiB", samples=volumes)


def computing(rounds: int) -> Iterator[Figure]:
    """The job computes on a stripe for as long as the source needs to send one."""
    source = Source()
    for size, rate in itertools.product(SIZES, RATES):
        make_source("input", size)
        source.reset(rate)
        staging = stage(source, "input")
        job = Job("input", orders("sequential", size), MIB / rate)
        for moment, samples in trials(source, job, rounds if size < max(SIZES) else 1):
            repeated = size // 2 * job.compute_seconds * MOMENTS[moment]
            yield Figure(
                f"{size} MiB, {rate / 1e6:.0f} MB/s, {moment}",
                [delay / (MIB / rate) for delay in samples["delay"]],
                high=1.5,
                unit="s",
                samples={
                    **{key: samples[key] for key in ("delay", "noise", "detection")},
                    "one stripe": [MIB / rate],
                    "staging again and restarting": [staging + repeated],
                },
            )


def detection(rounds: int) -> Iterator[Figure]:
    """From the failure, under a reader, until the source is asked and until the file is read."""
    source = Source()
    make_source("input", 64)
    stage(source, "input")
    for name, number in (("killed", signal.SIGKILL), ("silent", signal.SIGSTOP)):
        samples: Samples = {"source asked": [], "file read": []}
        for _ in range(rounds):
            for command in ("kill recoverd", "start recoverd", "remount"):
                run("lab", *command.split())
            victim = Victim("input")
            source.reset(UNLIMITED)
            with (place("MOUNT") / "input").open("rb") as file:
                victim.strike(number)
                file.read()
            samples["file read"].append(time.monotonic() - victim.struck_at)
            samples["source asked"].append(source.first_asked.value - victim.struck_at)
            victim.revive()
        yield Figure(
            f"{name}, over 10 s",
            [seconds / 10 for seconds in samples["file read"]],
            high=1,
            unit="s",
            samples=samples,
        )


def load(rounds: int) -> Iterator[Figure]:
    """Readers of an input share slow bricks with 32 writers, and the processors with 16 loops."""
    source = Source()
    make_source("input", 64)
    stage(source, "input")
    source.reset(UNLIMITED)
    timed = ("--time_based", f"--runtime={10 * rounds}", f"--directory={place('MOUNT')}")
    reads = ("--filename=input", "--rw=randread", "--bs=1M", "--direct=1", "--numjobs=4")
    writes = ("--size=8M", "--rw=write", "--bs=1M", "--fsync=4", "--fallocate=none", "--numjobs=32")
    drop_caches(*backing_directories(".shard"))
    jobs = fio_jobs(
        *timed,
        *("--name=reader", *reads),
        *("--name=writer", *writes),
        *("--name=loop", "--ioengine=cpuio", "--cpuload=100", "--numjobs=16"),
    )
    slowest = max(job["read"]["lat_ns"]["max"] for job in jobs) / 1e9
    yield Figure(
        "MiB fetched from the source",
        [source.sent_bytes.value / MIB],
        high=0,
        note=f"the slowest read took {slowest:.1f} s",
    )


def make_database(directory: Path) -> Path:
    """256 million random bases. Returns a file of queries: pieces of them, with mutations."""
    chance = random.Random(1)
    bases = bytes(b"ACGT"[i % 4] for i in range(256))
    sequences, queries = directory / "sequences", directory / "queries"
    with sequences.open("wb") as all_file, queries.open("wb") as query_file:
        for number in range(256):
            sequence = chance.randbytes(1_000_000).translate(bases)
            all_file.write(b">s%d\n%s\n" % (number, sequence))
            query = bytes(b if chance.random() < 0.97 else ord("A") for b in sequence[5000:5500])
            query_file.write(b">q%d\n%s\n" % (number, query))
    options = ("-dbtype", "nucl", "-blastdb_version", "4")
    run("makeblastdb", *options, "-in", sequences, "-out", directory / "db")
    sequences.unlink()
    return queries


def blast(rounds: int) -> Iterator[Figure]:
    os.environ["BLAST_USAGE_REPORT"] = "false"
    source = Source()
    queries = make_database(place("SOURCE"))
    for path in place("SOURCE").glob("db.*"):
        stage(source, path.name)

    def search(failure: threading.Timer | None = None) -> tuple[float, str]:
        run("lab", "remount")
        start = time.monotonic()
        if failure:
            failure.start()
        hits = run("blastn", "-db", place("MOUNT") / "db", "-query", queries, "-outfmt", "6")
        return time.monotonic() - start, hits

    usual, expected = sorted(search() for _ in range(3))[1]
    for rate, (moment, midway) in itertools.product(RATES, MOMENTS.items()):
        seconds = []
        for _ in range(rounds):
            victim = Victim("db.nsq")
            source.reset(rate)
            elapsed, hits = search(threading.Timer(usual / 3 * midway, victim.strike))
            if hits != expected or hits.count("\n") < 256 or not source.sent_bytes.value:
                raise ValueError("BLAST's output differs, or the failure missed it")
            seconds.append(elapsed)
            victim.revive()
        yield Figure(
            f"same output, {rate / 1e6:.0f} MB/s, {moment}",
            [value / usual for value in seconds],
            unit="s",
            samples={"search": seconds, "undisturbed": [usual]},
        )


def read_rate(path: Path) -> float:
    with path.open("rb", 0) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        start = time.monotonic()
        while file.read(MIB):
            pass
        return file.tell() / MIB / (time.monotonic() - start)


def undisturbed(rounds: int) -> Iterator[Figure]:
    make_source("input", 256)
    stage(Source(), "input")
    shutil.copy(place("SOURCE") / "input", place("STOCK_MOUNT"))

    def read(mount: str, is_new: bool) -> float:
        if is_new:
            run("lab", "remount")
        return read_rate(place(mount) / "input")

    for name, is_new in (("a new client's read", True), ("a repeated read", False)):
        samples = interleave(
            rounds,
            {
                "spillway": partial(read, "MOUNT", is_new),
                "stock": partial(read, "STOCK_MOUNT", is_new),
            },
        )
        yield Figure(name, paired(samples["spillway"], samples["stock"]), 0.97, samples=samples)


BENCHMARKS = (reading, computing, detection, load, blast, undisturbed)
