"""The program behind scripts/trial."""

import argparse
import sys

from . import crashes, leases, model, programs, restarts, scale, sharing

parser = argparse.ArgumentParser(prog="scripts/trial")
trials = parser.add_subparsers(dest="trial", required=True)
of_model = trials.add_parser("model", help=model.__doc__)
of_model.add_argument("--seed", type=int, default=1)
of_model.add_argument("--operations", type=int, default=100_000)
of_model.add_argument("--seconds", type=float, default=0)
of_model.add_argument("--episode", type=int, default=2000, help="steps drawn from each seed")
of_model.add_argument("--shared", action="store_true", help="take turns with the PFS")
of_model.add_argument("--outages", action="store_true", help="lose a server in each episode")
of_crashes = trials.add_parser("crashes", help=crashes.__doc__)
of_crashes.add_argument("--seed", type=int, default=1)
of_crashes.add_argument(
    "--sample", type=int, default=0, help="one crash in each of so many changes"
)
of_crashes.add_argument("--change", action="append", default=[], choices=list(crashes.CHANGES))
of_crashes.add_argument(
    "--blow", action="append", default=[], choices=[fault.name.lower() for fault in crashes.FAULTS]
)
of_crashes.add_argument("--site", default="", help="only the steps that begin so: 'fsync at tier'")
of_crashes.add_argument("--stride", type=int, default=1, help="only one step in so many")
for trial in of_model, of_crashes:
    trial.add_argument("--preload", action="store_true", help="go through the preload library")
of_sharing = trials.add_parser("sharing", help="a second actor on a PFS that fails now and then")
of_sharing.add_argument("--seed", type=int, default=1)
of_sharing.add_argument("--operations", type=int, default=200_000)
of_sharing.add_argument("--episode", type=int, default=1000, help="steps drawn from each seed")
of_restarts = trials.add_parser("restarts", help=restarts.__doc__)
of_restarts.add_argument("--seed", type=int, default=1)
of_restarts.add_argument("--wipes", type=int, default=100)
of_restarts.add_argument(
    "--advances", type=int, default=0, help="first wait for so many, under jobs that are too fast"
)
of_scale = trials.add_parser("scale", help="start, memory and fsck, as the files grow in number")
of_scale.add_argument("counts", type=int, nargs="*", default=[100_000, 1_000_000])
trials.add_parser("programs", help=programs.__doc__)

given = parser.parse_args()
if getattr(given, "preload", False):
    leases.preload_self()
runners = {
    "model": lambda: model.main(
        given.seed,
        given.operations,
        given.seconds,
        given.episode,
        given.shared,
        given.preload,
        given.outages,
    ),
    "crashes": lambda: crashes.main(
        given.seed, given.sample, given.change, given.blow, given.site, given.stride
    ),
    "sharing": lambda: sharing.main(given.seed, given.operations, given.episode),
    "restarts": lambda: restarts.main(given.seed, given.wipes, given.advances),
    "scale": lambda: scale.main(given.counts),
    "programs": programs.main,
}
sys.exit(0 if runners[given.trial]() else 1)
