//! Reads the TOML of a limits file into layers, refusing whatever it does not know.

use std::{ops::Range, sync::Arc};

use toml::{
    Spanned,
    de::{DeString, DeTable, DeValue},
};

use super::{
    Entry, Layers, LimitsError, Profile,
    keys::KEYS,
    value::{FromValue, Kind, Value},
};
use crate::words;

type Item<'a> = (&'a Spanned<DeString<'a>>, &'a Spanned<DeValue<'a>>);

/// The part of the file that a key stands in.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Top,
    Profile,
    Model,
}

pub(super) struct Parser<'a> {
    file: &'a str,
    text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> Parser<'a> {
    pub fn new(file: &'a str, text: &'a str) -> Self {
        Self { file, text, line_ends: text.match_indices('\n').map(|(at, _)| at).collect() }
    }

    pub fn parse(&self) -> Result<(Layers, Vec<Profile>), LimitsError> {
        let root = DeTable::parse(self.text).map_err(|error| self.syntax_error(&error))?;
        let (mut top, mut profiles) = (Layers::default(), Vec::new());
        for item @ (key, _) in in_file_order(root.get_ref()) {
            if key.get_ref() == "profile" {
                for profile in self.table(item, "[profile.NAME]")? {
                    profiles.push(self.profile(profile)?);
                }
            } else {
                self.add_to_layers(&mut top, item, Section::Top)?;
            }
        }
        Ok((top, profiles))
    }

    fn profile(&self, item: Item) -> Result<Profile, LimitsError> {
        let mut profile = Profile { name: item.0.get_ref().to_string(), ..Profile::default() };
        for item @ (key, value) in self.table(item, "[profile.NAME]")? {
            if key.get_ref() == "products" {
                let products = Kind::Texts.read(value.get_ref());
                let products = products.map_err(|wrong| self.error(value.span(), format!("products {wrong}")))?;
                profile.products = FromValue::from_value(&products);
            } else {
                self.add_to_layers(&mut profile.layers, item, Section::Profile)?;
            }
        }
        Ok(profile)
    }

    fn add_to_layers(&self, layers: &mut Layers, item: Item, section: Section) -> Result<(), LimitsError> {
        if item.0.get_ref() != "model" {
            return self.add(&mut layers.all, "", item, section);
        }
        for model in self.table(item, "[model.\"NAME\"]; to require a model, set node.model")? {
            let mut entries = Vec::new();
            for item in self.table(model, "[model.\"NAME\"]")? {
                self.add(&mut entries, "", item, Section::Model)?;
            }
            layers.models.push((model.0.get_ref().to_string(), entries));
        }
        layers.models.sort_by_key(|(name, _)| crate::catalogue::precision(name));
        Ok(())
    }

    fn add(&self, entries: &mut Vec<Entry>, prefix: &str, item: Item, section: Section) -> Result<(), LimitsError> {
        let (name, raw) = (format!("{prefix}{}", item.0.get_ref()), item.1);
        let refuse = |message| Err(self.error(item.0.span(), message));
        let group = format!("{name}.");
        if KEYS.iter().any(|key| key.name.starts_with(&group)) {
            let items = self.table(item, &format!("[{name}]"))?;
            return items.into_iter().try_for_each(|item| self.add(entries, &group, item, section));
        }
        let Some(key) = KEYS.iter().find(|key| key.name == name) else {
            return refuse(unknown(&name, raw.get_ref(), section));
        };
        if name == "policy" && section != Section::Top {
            return refuse("policy belongs at the top of the file, before any section".into());
        }
        if section == Section::Model && !key.follows_model() {
            return refuse(format!("{name} holds for the whole node; set it at the top level or in a profile"));
        }
        let value = key.kind.read(raw.get_ref()).map_err(|wrong| self.error(raw.span(), format!("{name} {wrong}")))?;
        if let Value::Number(share @ f64::MIN_POSITIVE..1.0) = value
            && name.contains(".min_")
            && name.ends_with("percent")
        {
            return refuse(format!(
                "{name} is in percent, so {share} would pass almost anything; write {}, or 0 for no floor",
                words::round(share * 100.0)
            ));
        }
        for earlier in entries.iter() {
            if earlier.key.name == name {
                return refuse(format!("{name} is set twice; the first is at {}", earlier.place));
            }
            let rivals =
                matches!((key.kind, earlier.key.kind), (Kind::Codes, Kind::Codes) | (Kind::Checks, Kind::Checks));
            if rivals && let Some(both) = value.shared_with(&earlier.value) {
                return refuse(format!("{both} is in both {} and {name}; keep it in one", earlier.key.name));
            }
        }
        entries.push(Entry { key, value, place: Arc::from(format!("{}:{}", self.file, self.line(item.0.span()))) });
        Ok(())
    }

    fn table<'t>(&self, (key, value): Item<'t>, spelling: &str) -> Result<Vec<Item<'t>>, LimitsError> {
        let wrong = || self.error(key.span(), format!("{:?} must be a section, written {spelling}", key.get_ref()));
        value.get_ref().as_table().map(in_file_order).ok_or_else(wrong)
    }

    fn syntax_error(&self, error: &toml::de::Error) -> LimitsError {
        let mut found = self.error(error.span().unwrap_or_default(), format!("this is not TOML: {}", error.message()));
        let value = found.text.split('#').next().and_then(|line| line.split_once('=')).map(|(_, value)| value.trim());
        match value.filter(|value| DeValue::parse(value).is_err()) {
            Some(value) if value.contains(',') && value.replace(',', ".").parse::<f64>().is_ok() => {
                found.message += "; write a number with a point for its fraction and no comma, and a list in [ ]";
            }
            Some(value) if !value.is_empty() && !value.contains(['"', '\'', '[', '{']) => {
                found.message += &format!("; anything but a plain number, true or false needs quotes: \"{value}\"");
            }
            _ => {}
        }
        found
    }

    fn line(&self, span: Range<usize>) -> usize {
        self.line_ends.partition_point(|&end| end < span.start) + 1
    }

    fn error(&self, span: Range<usize>, message: String) -> LimitsError {
        let line = self.line(span);
        let text = words::printable(self.text.lines().nth(line - 1).unwrap_or_default().trim(), 120);
        LimitsError { file: self.file.into(), line: Some(line), message: words::printable(&message, 400), text }
    }
}

fn in_file_order<'t>(table: &'t DeTable<'t>) -> Vec<Item<'t>> {
    let mut items: Vec<_> = table.iter().collect();
    items.sort_by_key(|(key, _)| key.span().start);
    items
}

fn unknown(name: &str, raw: &DeValue, section: Section) -> String {
    let names = || KEYS.iter().map(|key| key.name);
    if raw.is_table() && !name.contains('.') {
        let sections = names().filter_map(|name| Some(name.split_once('.')?.0)).chain(["model", "profile"]);
        return format!("there is no section [{name}]; the nearest is [{}]", words::nearest(name, sections));
    }
    let (group, leaf) = name.rsplit_once('.').unwrap_or(("", name));
    let misplaced = names().find(|known| known.rsplit('.').next() == Some(leaf));
    let of_group = names().filter(|known| known.starts_with(group));
    let products = (section == Section::Profile && group.is_empty()).then_some("products");
    let nearest = misplaced.unwrap_or_else(|| words::nearest(name, of_group.chain(products)));
    let hint = if nearest == "policy" { ", which belongs before any section" } else { "" };
    format!("there is no key {name}; the nearest valid key is {nearest}{hint}")
}
