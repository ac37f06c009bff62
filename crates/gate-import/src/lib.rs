//! Turns kernel logs and nvidia-smi output into evidence.
