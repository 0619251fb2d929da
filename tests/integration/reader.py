"""Usage: reader.py FILE REFERENCE SEED. Compares them forward (0), backward (1) or at random."""

import os
import random
import sys

BLOCK = 300_000  # so that reads straddle stripes

path, reference, seed = sys.argv[1], sys.argv[2], int(sys.argv[3])
ours, theirs = os.open(path, os.O_RDONLY), os.open(reference, os.O_RDONLY)
offsets = list(range(0, os.fstat(theirs).st_size + 1, BLOCK))
if seed == 1:
    offsets.reverse()
elif seed > 1:
    random.Random(seed).shuffle(offsets)
for offset in offsets:
    assert os.pread(ours, BLOCK, offset) == os.pread(theirs, BLOCK, offset), offset
os.close(ours)
