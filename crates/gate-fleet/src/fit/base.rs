//! Keeps the keys of `--config` in a fitted file, which takes its place.

use gate_judge::Limits;
use toml_edit::{DocumentMut, Item, Table, TableLike};

pub(super) fn carry_over(fitted: &str, limits: &Limits) -> Result<String, String> {
    let parse = |text: &str| text.parse::<DocumentMut>().map_err(|why| why.to_string());
    let mut joined = parse(fitted)?;
    add_missing(joined.as_table_mut(), parse(limits.toml())?.as_table());
    let joined = joined.to_string();
    Limits::parse("the fitted file", joined.as_bytes()).map_err(|why| why.to_string())?;
    Ok(joined)
}

fn add_missing(to: &mut Table, from: &dyn TableLike) {
    for (key, item) in from.iter() {
        if let Some(section) = item.as_table_like() {
            let mut empty = Table::new();
            // A profile with no key is still one that --profile can name.
            empty.set_implicit(!section.is_empty());
            if let Some(table) = to.entry(key).or_insert(Item::Table(empty)).as_table_mut() {
                add_missing(table, section);
            }
        } else if let Some(value) = item.as_value().filter(|_| !to.contains_key(key)) {
            to.insert(key, value.clone().decorated(" ", "").into());
        }
    }
}
