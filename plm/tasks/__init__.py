"""Work that is skipped once it is finished, and that runs here, in a pool of processes or on Slurm."""
