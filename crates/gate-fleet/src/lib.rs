//! Runs the gate through Slurm or ClusterShell, and compares nodes and nights.
