"""Jobs that compute and checkpoint in turn, through fio and plain POSIX I/O."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .lab import fio


@dataclass(frozen=True)
class Workload:
    jobs: int
    versions: int
    checkpoint_bytes: int
    compute_seconds: float

    @property
    def total_bytes(self) -> int:
        return self.jobs * self.versions * self.checkpoint_bytes

    def _fio(self, root: Path, job: int, version: int, action: str) -> float:
        result = fio(
            "--name=checkpoint",
            f"--filename={root}/job{job}/checkpoint.{version}",
            f"--size={self.checkpoint_bytes}",
            f"--randseed={job * 1000 + version}",
            "--rw=write",
            "--bs=1M",
            "--fallocate=none",
            "--create_on_open=1",
            "--end_fsync=1",
            "--verify=crc32c",
            "--verify_state_save=0",
            action,
        )
        return float(result["job_runtime"]) / 1000

    def write(self, root: Path) -> list[list[float]]:
        """Returns each job's checkpoint times in seconds, the closing fsync included."""

        def run_job(job: int) -> list[float]:
            (root / f"job{job}").mkdir(parents=True)
            time.sleep(self.compute_seconds * job / self.jobs)
            seconds = []
            for version in range(self.versions):
                time.sleep(self.compute_seconds if version else 0)
                seconds.append(self._fio(root, job, version, "--do_verify=0"))
            return seconds

        with ThreadPoolExecutor(self.jobs) as pool:
            return list(pool.map(run_job, range(self.jobs)))

    def verify(self, root: Path) -> None:
        def verify_job(job: int) -> None:
            for version in range(self.versions):
                size = (root / f"job{job}/checkpoint.{version}").stat().st_size
                if size != self.checkpoint_bytes:
                    raise ValueError(f"{root}: checkpoint {version} of job {job} has {size} bytes")
                self._fio(root, job, version, "--verify_only")

        with ThreadPoolExecutor(self.jobs) as pool:
            list(pool.map(verify_job, range(self.jobs)))
