//! The kernels and their shapes. The figures here mirror the constants in `cuda/`.

use crate::{Region, reference};

/// A kernel takes no more rounds than this; see `Tally::repeat`.
pub const MOST_ROUNDS: u32 = (1 << 24) - 1;

/// A file of PTX.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Module {
    /// FP32 and FP64.
    Arithmetic,
    /// Textures and memories.
    Memory,
    /// `mma`.
    Tensor,
    /// `wgmma`, which loads on compute capability 9.0 and nowhere else.
    Wgmma,
}

impl Module {
    /// Its text, for the driver to compile.
    pub fn ptx(self) -> &'static str {
        match self {
            #[cfg(not(feature = "corrupt-sm"))]
            Self::Arithmetic => include_str!("../ptx/arithmetic.ptx"),
            #[cfg(feature = "corrupt-sm")]
            Self::Arithmetic => include_str!("../ptx/arithmetic-corrupt.ptx"),
            Self::Memory => include_str!("../ptx/memory.ptx"),
            Self::Tensor => include_str!("../ptx/tensor.ptx"),
            Self::Wgmma => include_str!("../ptx/wgmma.ptx"),
        }
    }
}

/// One of our kernels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kernel {
    /// FP32 fused multiply-add.
    Fp32,
    /// FP64 fused multiply-add.
    Fp64,
    /// f16 matrix products through `mma`. Threads past [`Kernel::threads`] read the region.
    Tensor,
    /// bf16 matrix products through `wgmma`. Threads past [`Kernel::threads`] read the region.
    Wgmma,
    /// Texture fetches.
    Texture,
    /// Reads of shared memory, which it first fills as the region describes. The region's address is unused.
    Shared,
    /// Writes the region's pattern. It gives no answer.
    Fill,
    /// Reads and checks the region, once for each round.
    Scan,
}

impl Kernel {
    /// Every kernel.
    pub const ALL: [Self; 8] =
        [Self::Fp32, Self::Fp64, Self::Tensor, Self::Wgmma, Self::Texture, Self::Shared, Self::Fill, Self::Scan];

    /// The name of its entry point.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fp32 => "fp32",
            Self::Fp64 => "fp64",
            Self::Tensor => "tensor",
            Self::Wgmma => "wgmma",
            Self::Texture => "texture_fetch",
            Self::Shared => "shared_read",
            Self::Fill => "fill",
            Self::Scan => "scan",
        }
    }

    /// The module that holds it.
    pub fn module(self) -> Module {
        match self {
            Self::Fp32 | Self::Fp64 => Module::Arithmetic,
            Self::Tensor => Module::Tensor,
            Self::Wgmma => Module::Wgmma,
            Self::Texture | Self::Shared | Self::Fill | Self::Scan => Module::Memory,
        }
    }

    /// The threads of a block that do its work.
    pub fn threads(self) -> u32 {
        match self {
            Self::Tensor | Self::Wgmma => 256,
            _ => reference::THREADS as u32,
        }
    }

    /// The work in one round: FLOP, texels or bytes. It is one block's, but for `Fill` and `Scan` the whole grid's.
    pub fn work(self, region: &Region) -> u64 {
        match self {
            Self::Fp32 | Self::Fp64 => reference::ROTATION_FLOP,
            Self::Tensor => reference::MMA.flop(),
            Self::Wgmma => reference::WGMMA.flop(),
            Self::Texture => reference::TEXELS_FETCHED,
            Self::Shared | Self::Fill | Self::Scan => region.bytes(),
        }
    }

    /// Its operands, random but the same in every run.
    pub fn operands(self) -> Vec<u8> {
        match self {
            Self::Fp32 => bytemuck::cast_slice(&reference::points(|x| x as f32)).to_vec(),
            Self::Fp64 => bytemuck::cast_slice(&reference::points(|x| x)).to_vec(),
            Self::Tensor => reference::MMA.encode(|x| half::f16::from_f32(x).to_le_bytes()),
            Self::Wgmma => reference::WGMMA.encode(|x| half::bf16::from_f32(x).to_le_bytes()),
            Self::Texture => bytemuck::cast_slice(&reference::texels()).to_vec(),
            Self::Shared | Self::Fill | Self::Scan => Vec::new(),
        }
    }

    /// The checksum that each of `blocks` must report, computed on the CPU.
    pub fn checksums(self, region: &Region, blocks: usize, rounds: u32) -> Vec<u64> {
        let each = match self {
            Self::Fp32 => *reference::FP32_CHECKSUM,
            Self::Fp64 => *reference::FP64_CHECKSUM,
            Self::Tensor => *reference::MMA_CHECKSUM,
            Self::Wgmma => *reference::WGMMA_CHECKSUM,
            Self::Texture => reference::texture_checksum(),
            Self::Shared => region.sum(0, region.words),
            Self::Fill => 0,
            Self::Scan => return region.scan_checksums(blocks, rounds),
        };
        vec![each; blocks]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kernel_is_in_its_module() {
        for kernel in Kernel::ALL {
            assert!(kernel.module().ptx().contains(&format!(".entry {}(", kernel.name())), "{kernel:?}");
        }
    }
}
