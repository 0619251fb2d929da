"""Usage: datasets.py FILE. Writes contiguous and chunked HDF5 datasets, and reads them back."""

import sys

import h5py
import numpy as np

field = np.arange(1 << 20, dtype=float).reshape(-1, 1024)
layouts = {"whole": None, "again": None, "large": (128, 1024), "small": (8, 1024)}
with h5py.File(sys.argv[1], "w") as file:
    for name, chunks in layouts.items():
        file.create_dataset(name, data=field, chunks=chunks, track_times=False).attrs["unit"] = 1
with h5py.File(sys.argv[1]) as file:
    assert all((file[name][:] == field).all() for name in layouts)
