std = "min"
read_globals = {"slurm"}
allow_defined_top = true
ignore = {"131"} -- Slurm is what calls the global functions.
