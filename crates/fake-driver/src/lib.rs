//! Stands in for libcuda and libnvidia-ml in tests.
