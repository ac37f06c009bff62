//! Writes a made-up fleet to try `fleet report` on: `fleet DIR NODES [NIGHTS_AGO [LOAD_MS]]`.

use std::{env, error::Error, path::Path};

use gate_fixtures::fleet::{nightly, save};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = env::args().skip(1).collect();
    let [dir, nodes, rest @ ..] = &args[..] else { return Err("usage: fleet DIR NODES [NIGHTS_AGO [LOAD_MS]]".into()) };
    let nights_ago = rest.first().map_or(Ok(0), |text| text.parse())?;
    let load_ms = rest.get(1).map(|text| text.parse()).transpose()?;
    for evidence in (0..nodes.parse()?).filter_map(|number| nightly(number, nights_ago, load_ms)) {
        save(Path::new(dir), &evidence)?;
    }
    Ok(())
}
