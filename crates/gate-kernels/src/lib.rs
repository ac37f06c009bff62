//! The CUDA kernels as PTX, their operands, and the answers that they must give.
