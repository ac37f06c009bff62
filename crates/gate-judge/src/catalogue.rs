//! What each known model of GPU should be. The figures are published ones; only the H200's were confirmed on hardware.

use Class::{Desktop, Gddr, Hbm, Sxm};
use HostLink::{C2c, Pcie, Unknown};

/// A model's published figures.
#[derive(Debug, PartialEq)]
pub(crate) struct Model {
    pub name: &'static str,
    device_ids: &'static [u16],
    pub class: Class,
    pub link: HostLink,
    /// The major number of its compute capability.
    pub architecture: u32,
    pub sms: u32,
    /// The rated boost clock. NVML can report far more on a desktop card.
    pub max_sm_mhz: Option<u32>,
    pub power_w: u32,
    pub memory_gb_s: u32,
    /// Dense, with 16-bit operands and FP32 sums.
    pub tensor_tflops: Option<u32>,
    pub fp64_lanes: u32,
    /// The most that it can have. A card needs bridges for them, a module a board with other GPUs.
    pub nvlinks: u32,
}

/// The kind of board, which says what must be there. Each has all that the one before has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Class {
    /// A GeForce or workstation card.
    Desktop,
    /// A datacentre card with GDDR memory, whose ECC costs capacity and is sometimes left off.
    Gddr,
    /// A datacentre card with HBM.
    Hbm,
    /// A module on a baseboard that carries NVLink.
    Sxm,
}

/// How the host reaches a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HostLink {
    /// Sixteen lanes of this generation.
    Pcie(u32),
    C2c,
    Unknown,
}

/// The figures are architecture, SMs, MHz, watts, GB/s, TFLOPS, FP64 lanes an SM and NVLinks; 0 where none is known.
#[rustfmt::skip]
static MODELS: &[Model] = &[
    model("V100 SXM2 16GB",                &[0x1db1],         Sxm,     Pcie(3), [ 7,  80, 1530,  300,  900,  125, 32,  6]),
    model("V100 SXM2 32GB",                &[0x1db5],         Sxm,     Pcie(3), [ 7,  80, 1530,  300,  900,  125, 32,  6]),
    model("V100 PCIe 16GB",                &[0x1db4],         Hbm,     Pcie(3), [ 7,  80, 1380,  250,  900,  112, 32,  0]),
    model("V100 PCIe 32GB",                &[0x1db6],         Hbm,     Pcie(3), [ 7,  80, 1380,  250,  900,  112, 32,  0]),
    model("T4",                            &[0x1eb8],         Gddr,    Pcie(3), [ 7,  40, 1590,   70,  320,   65,  2,  0]),
    model("A100 SXM4 40GB",                &[0x20b0],         Sxm,     Pcie(4), [ 8, 108, 1410,  400, 1555,  312, 32, 12]),
    model("A100 SXM4 80GB",                &[0x20b2],         Sxm,     Pcie(4), [ 8, 108, 1410,  400, 2039,  312, 32, 12]),
    model("A100 PCIe 40GB",                &[0x20f1, 0x20b1], Hbm,     Pcie(4), [ 8, 108, 1410,  250, 1555,  312, 32, 12]),
    model("A100 PCIe 80GB",                &[0x20b5],         Hbm,     Pcie(4), [ 8, 108, 1410,  300, 1935,  312, 32, 12]),
    model("A30",                           &[0x20b7],         Hbm,     Pcie(4), [ 8,  56, 1440,  165,  933,  165, 32,  0]),
    model("A10",                           &[0x2236],         Gddr,    Pcie(4), [ 8,  72, 1695,  150,  600,  125,  2,  0]),
    model("A10G",                          &[0x2237],         Gddr,    Pcie(4), [ 8,  80, 1710,  300,  600,   70,  2,  0]),
    model("A40",                           &[0x2235],         Gddr,    Pcie(4), [ 8,  84, 1740,  300,  696,  150,  2,  4]),
    model("RTX A6000",                     &[0x2230],         Desktop, Pcie(4), [ 8,  84, 1800,  300,  768,  155,  2,  4]),
    model("L4",                            &[0x27b8],         Gddr,    Pcie(4), [ 8,  58, 2040,   72,  300,  121,  2,  0]),
    model("L40",                           &[0x26b5],         Gddr,    Pcie(4), [ 8, 142, 2490,  300,  864,  181,  2,  0]),
    model("L40S",                          &[0x26b9],         Gddr,    Pcie(4), [ 8, 142, 2520,  350,  864,  362,  2,  0]),
    model("RTX 6000 Ada",                  &[0x26b1],         Desktop, Pcie(4), [ 8, 142, 2505,  300,  960,  364,  2,  0]),
    model("H100 SXM",                      &[0x2330],         Sxm,     Pcie(5), [ 9, 132, 1980,  700, 3350,  989, 64, 18]),
    model("H100 PCIe",                     &[0x2331],         Hbm,     Pcie(5), [ 9, 114, 1755,  350, 2000,  756, 64,  0]),
    model("H100 NVL",                      &[0x2321],         Hbm,     Pcie(5), [ 9, 132, 1785,  400, 3900,  835, 64, 12]),
    model("H200",                          &[0x2335],         Sxm,     Pcie(5), [ 9, 132, 1980,  700, 4800,  989, 64, 18]),
    model("H200 NVL",                      &[0x233b],         Hbm,     Pcie(5), [ 9, 132, 1785,  600, 4800,  835, 64, 18]),
    model("H20",                           &[0x2329],         Sxm,     Unknown, [ 9,  78,    0,  500, 4000,  148,  1, 18]),
    model("GH200 96GB",                    &[0x2342],         Sxm,     C2c,     [ 9, 132, 1980,  900, 4000,  989, 64, 18]),
    model("GH200 144GB",                   &[0x2348],         Sxm,     C2c,     [ 9, 132,    0,  900, 4900,  989, 64, 18]),
    model("B200",                          &[0x2901],         Sxm,     Pcie(5), [10, 148, 1965, 1000, 7672, 2250, 64, 18]),
    model("GB200",                         &[0x2941],         Sxm,     C2c,     [10, 152, 2062, 1200, 8000, 2500, 64, 18]),
    model("B300",                          &[0x3182],         Sxm,     Unknown, [10, 148, 2032, 1100, 7672, 2250,  2, 18]),
    model("RTX PRO 6000 Blackwell Server", &[0x2bb5],         Gddr,    Pcie(5), [12, 188, 2430,  600, 1597,    0,  2,  0]),
    model("RTX 3090",                      &[0x2204],         Desktop, Pcie(4), [ 8,  82, 1695,  350,  936,   71,  2,  4]),
    model("RTX 4090",                      &[0x2684],         Desktop, Pcie(4), [ 8, 128, 2520,  450, 1008,  165,  2,  0]),
    model("RTX 5090",                      &[0x2b85],         Desktop, Pcie(5), [12, 170, 2407,  575, 1792,  210,  2,  0]),
];

const fn model(
    name: &'static str,
    device_ids: &'static [u16],
    class: Class,
    link: HostLink,
    figures: [u32; 8],
) -> Model {
    const fn known(figure: u32) -> Option<u32> {
        if figure == 0 { None } else { Some(figure) }
    }
    let [architecture, sms, mhz, power_w, memory_gb_s, tflops, fp64_lanes, nvlinks] = figures;
    let (max_sm_mhz, tensor_tflops) = (known(mhz), known(tflops));
    Model {
        name,
        device_ids,
        class,
        link,
        architecture,
        sms,
        max_sm_mhz,
        power_w,
        memory_gb_s,
        tensor_tflops,
        fp64_lanes,
        nvlinks,
    }
}

/// What a GPU is, as far as the evidence says.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Product<'a> {
    pub device_id: Option<u16>,
    /// Its name by the driver.
    pub name: Option<&'a str>,
    pub model: Option<&'static Model>,
}

impl<'a> Product<'a> {
    pub fn new(device_id: Option<u16>, name: Option<&'a str>) -> Self {
        Self {
            device_id,
            name,
            model: device_id.and_then(|id| MODELS.iter().find(|model| model.device_ids.contains(&id))),
        }
    }

    /// The best name there is for it.
    pub fn label(&self) -> String {
        let name = self.name.or(self.model.map(|model| model.name)).map(str::to_owned);
        name.or(self.device_id.map(|id| format!("device {id:04x}"))).unwrap_or_else(|| "unknown model".into())
    }

    /// Whether a limits file means this GPU by a name. A name of the catalogue means that model alone, so `H200` is not
    /// an H200 NVL. Any other name fits if the GPU's names hold all its words, so `A100` is the whole family.
    pub fn answers_to(&self, wanted: &str) -> bool {
        if self.device_id.is_some() && device_id(wanted) == self.device_id {
            return true;
        }
        if let (Some(named), Some(model)) = (catalogued(wanted), self.model) {
            return named == model;
        }
        let own = || self.name.into_iter().chain(self.model.map(|model| model.name)).flat_map(words);
        words(wanted).next().is_some() && words(wanted).all(|word| own().any(|own| own.eq_ignore_ascii_case(word)))
    }
}

/// Whether any model of the catalogue answers to this name.
pub(crate) fn knows(name: &str) -> bool {
    MODELS.iter().flat_map(|model| model.device_ids).any(|&id| Product::new(Some(id), None).answers_to(name))
}

/// Orders the sections that fit one GPU, so that the most precise is applied last.
pub(crate) fn precision(name: &str) -> (bool, bool, usize) {
    (name.starts_with("0x"), catalogued(name).is_some(), words(name).count())
}

fn device_id(name: &str) -> Option<u16> {
    u16::from_str_radix(name.strip_prefix("0x")?, 16).ok()
}

fn catalogued(name: &str) -> Option<&'static Model> {
    let wanted: Vec<_> = words(name).collect();
    let same = |model: &&Model| {
        words(model.name).count() == wanted.len()
            && words(model.name).zip(&wanted).all(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    MODELS.iter().find(same)
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    let brand = |word: &str| ["", "NVIDIA", "Tesla", "GeForce"].iter().any(|brand| brand.eq_ignore_ascii_case(word));
    name.split([' ', '-', '_']).filter(move |word| !brand(word))
}
