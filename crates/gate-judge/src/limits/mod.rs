//! The limits: the built-in file, and a user's file in layers over it.

pub(crate) mod keys;
mod parse;
mod text;
pub(crate) mod value;

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, LazyLock},
    time::Duration,
};

use gate_evidence::Suite;
pub use keys::Settings;
use sha2::{Digest, Sha256};

use crate::{catalogue::Product, words};

/// `acceptance.toml`, the commented defaults.
pub const DEFAULT_LIMITS: &str = include_str!("../../../../acceptance.toml");

/// The size of the largest limits file, far above any real one. A caller need read only one byte more.
pub const LARGEST_LIMITS: usize = 1 << 20;

static BUILTIN: LazyLock<Settings> = LazyLock::new(|| {
    let parsed = parse::Parser::new("acceptance.toml", DEFAULT_LIMITS).parse();
    let mut settings = Settings::default();
    for entry in parsed.expect("the built-in limits are valid").0.all {
        settings.set(entry.key, &entry.value);
    }
    settings
});

/// What a node must be.
#[derive(Debug, Clone)]
pub struct Limits {
    file: String,
    /// The user's file, cleaned.
    toml: Option<String>,
    pub(crate) sha256: String,
    /// What a reader of the report must know about how the file was read.
    pub(crate) notes: Vec<String>,
    /// The built-in values with the file's top level applied.
    base: Settings,
    top: Layers,
    profiles: Vec<Profile>,
    chosen: Option<usize>,
}

/// The keys of the top level or of a profile, and its sections for models, the least precise name first.
#[derive(Debug, Clone, Default)]
struct Layers {
    all: Vec<Entry>,
    models: Vec<(String, Vec<Entry>)>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Profile {
    pub name: String,
    products: Vec<String>,
    layers: Layers,
}

#[derive(Debug, Clone)]
struct Entry {
    key: &'static keys::Key,
    value: value::Value,
    place: Arc<str>,
}

/// What a live run needs from the limits before it starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RunSettings {
    /// How long the sustained load lasts.
    pub load: Duration,
    /// The deadline for the driver to start.
    pub startup: Duration,
    /// The deadline for one query.
    pub query: Duration,
    /// The deadline for a stage, beyond the length of its load.
    pub stage: Duration,
    /// How long the load may run without a fresh, safe temperature.
    pub lease: Duration,
    /// The load stops this many degrees before the shutdown temperature.
    pub stop_margin_c: i64,
}

/// Why a limits file cannot be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LimitsError {
    file: String,
    line: Option<usize>,
    message: String,
    text: String,
}

impl fmt::Display for LimitsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, message, text, .. } = self;
        match self.line {
            Some(line) => write!(f, "{file}:{line}: {message}\n  line {line} | {text}"),
            None => write!(f, "{file}: {message}"),
        }
    }
}

impl std::error::Error for LimitsError {}

impl Limits {
    /// The defaults alone.
    pub fn builtin() -> Self {
        Self {
            file: "the built-in limits".into(),
            sha256: sha256(DEFAULT_LIMITS.as_bytes()),
            toml: None,
            notes: Vec::new(),
            base: BUILTIN.clone(),
            top: Layers::default(),
            profiles: Vec::new(),
            chosen: None,
        }
    }

    /// A user's file over the defaults. The name is only for messages.
    pub fn parse(file_name: &str, bytes: &[u8]) -> Result<Self, LimitsError> {
        let mut limits = Self { file: file_name.into(), ..Self::builtin() };
        if bytes.len() > LARGEST_LIMITS {
            return Err(
                limits.error(format!("it is larger than {} MiB, which no limits file is", LARGEST_LIMITS >> 20))
            );
        }
        let (text, left_out) = text::clean(bytes);
        (limits.top, limits.profiles) = parse::Parser::new(file_name, &text).parse()?;
        limits.sha256 = sha256(bytes);
        limits.top.all.iter().for_each(|entry| entry.apply(&mut limits.base));
        if !left_out.is_empty() {
            let lines = words::list(&left_out);
            limits
                .notes
                .push(format!("Taken for a title or a shell prompt and left out of {file_name}: line {lines}."));
        }
        if limits.top.all.is_empty() && limits.top.models.is_empty() && limits.profiles.is_empty() {
            limits.notes.push(format!("{file_name} sets no key, so the built-in limits apply."));
        }
        Ok(Self { toml: Some(text), ..limits })
    }

    /// Whether no file was given.
    pub fn are_built_in(&self) -> bool {
        self.toml.is_none()
    }

    /// The user's file as plain TOML, however it was saved. It is empty where there is none.
    pub fn toml(&self) -> &str {
        self.toml.as_deref().unwrap_or_default()
    }

    /// The SHA-256 of the limits file, or of the built-in one.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    /// The names of the file's profiles, in its order.
    pub fn profile_names(&self) -> impl Iterator<Item = &str> {
        self.profiles.iter().map(|profile| profile.name.as_str())
    }

    /// Applies this profile to every node, whatever its product name.
    pub fn with_profile(self, name: &str) -> Result<Self, LimitsError> {
        let names: Vec<_> = self.profile_names().collect();
        match (names.iter().position(|&known| known == name), names.is_empty()) {
            (chosen @ Some(_), _) => Ok(Self { chosen, ..self }),
            (None, true) => Err(self.error(format!("there is no profile {name:?}, nor any [profile.NAME] section"))),
            (None, false) => {
                let (nearest, all) = (words::nearest(name, names.iter().copied()), words::list(&names));
                Err(self.error(format!("there is no profile {name:?}; the nearest is {nearest:?} (of {all})")))
            }
        }
    }

    /// The settings of a node with this DMI product name, before any model's section.
    pub fn settings(&self, product: Option<&str>) -> Cow<'_, Settings> {
        self.resolve(self.profile(product), None)
    }

    /// What a run of this suite needs, on a node with this DMI product name.
    pub fn run_settings(&self, product: Option<&str>, suite: Suite) -> RunSettings {
        let settings = self.settings(product);
        let Settings { startup, query, stage, lease, stop_margin_c, .. } = *settings;
        RunSettings {
            load: settings.load_of(suite).0,
            startup,
            query,
            stage,
            lease,
            stop_margin_c: stop_margin_c.into(),
        }
    }

    /// The chosen profile, or else the first in the file that names this product.
    pub(crate) fn profile(&self, product: Option<&str>) -> Option<&Profile> {
        self.chosen.map(|at| &self.profiles[at]).or_else(|| {
            let product = product?.trim();
            self.profiles.iter().find(|profile| profile.products.iter().any(|name| words::matches(name, product)))
        })
    }

    pub(crate) fn chooses_by_product(&self) -> bool {
        self.profiles.iter().any(|profile| !profile.products.is_empty())
    }

    pub(crate) fn resolve(&self, profile: Option<&Profile>, gpu: Option<&Product>) -> Cow<'_, Settings> {
        let of_profile = profile.into_iter().flat_map(|it| it.layers.all.iter().chain(it.layers.of_model(gpu)));
        let mut settings = Cow::Borrowed(&self.base);
        self.top.of_model(gpu).chain(of_profile).for_each(|entry| entry.apply(settings.to_mut()));
        settings
    }

    /// The names of the model sections that could apply.
    pub(crate) fn model_sections<'a>(&'a self, profile: Option<&'a Profile>) -> impl Iterator<Item = &'a str> {
        let layers = std::iter::once(&self.top).chain(profile.map(|profile| &profile.layers));
        layers.flat_map(|layers| &layers.models).map(|(name, _)| name.as_str())
    }

    fn error(&self, message: String) -> LimitsError {
        LimitsError {
            file: self.file.clone(),
            line: None,
            message: words::printable(&message, 400),
            text: String::new(),
        }
    }
}

impl Settings {
    /// How long a suite's load lasts, and the key that says so.
    pub(crate) fn load_of(&self, suite: Suite) -> (Duration, &'static str) {
        match suite {
            Suite::Passive => (Duration::ZERO, "load.duration"),
            Suite::Quick => (self.quick_load, "load.quick_duration"),
            Suite::Standard => (self.load, "load.duration"),
            Suite::Soak => (self.soak_load, "load.soak_duration"),
        }
    }
}

impl Layers {
    fn of_model<'a>(&'a self, gpu: Option<&'a Product>) -> impl Iterator<Item = &'a Entry> {
        let matching = self.models.iter().filter(move |(name, _)| gpu.is_some_and(|gpu| gpu.answers_to(name)));
        matching.flat_map(|(_, entries)| entries)
    }
}

impl Entry {
    fn apply(&self, settings: &mut Settings) {
        settings.set(self.key, &self.value);
        settings.stated.insert(self.key.name, self.place.clone());
    }
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
