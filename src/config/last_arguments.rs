//! The arguments that each tool of one server was last called with.
//!
//! Each tool has a file of its own, so two mcpticks never undo each other's work, and damage to one
//! file costs no other.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest as _, Sha256};

use super::file::write_privately;
use super::problem::{Cause, Place, Problem};
use crate::recording::Header;
use crate::text;
use crate::wire::{Json, JsonBuf};

/// By default, they last as long as this value.
#[derive(Default)]
pub(crate) struct LastArguments {
    directory: Option<PathBuf>,
    of_this_run: HashMap<String, JsonBuf>,
}

impl LastArguments {
    /// Those of the server that `header` names, kept in the data directory.
    pub(crate) fn on_disk(header: &Header) -> Self {
        let server = serde_json::json!([header.command, header.cwd, header.url]).to_string();
        let directory = super::data_dir().map(|data| data.join("arguments").join(digest(&server)));
        Self { directory, ..Self::default() }
    }

    pub(crate) fn recall(&self, tool: &str) -> Result<Option<JsonBuf>, Problem> {
        match (self.of_this_run.get(tool), self.path(tool)) {
            (None, Some(path)) => read(&path),
            (known, _) => Ok(known.map(|json| json.view().into())),
        }
    }

    /// Whatever goes wrong on disk, the arguments are known for the rest of this run.
    pub(crate) fn remember(&mut self, tool: &str, arguments: Json) -> Result<(), Problem> {
        self.of_this_run.insert(tool.to_owned(), arguments.into());
        let Some(path) = self.path(tool) else { return Ok(()) };
        let earlier = read(&path);
        write_privately(&path, arguments.text().as_bytes())?;
        earlier.map(drop)
    }

    fn path(&self, tool: &str) -> Option<PathBuf> {
        Some(self.directory.as_ref()?.join(digest(tool) + ".json"))
    }
}

/// A damaged file is moved out of the way, so it is told of once and nothing overwrites it.
fn read(path: &Path) -> Result<Option<JsonBuf>, Problem> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(|error| Place::file(path).problem(error))?,
    };
    let text = text::decode_file(&bytes).unwrap_or_default();
    if let Some(json) = Json::parse(text.trim()).ok().filter(|json| json.is_object()) {
        return Ok(Some(json.into()));
    }
    let aside = path.with_extension("damaged");
    fs::rename(path, &aside).map_err(|error| Place::file(path).problem(error))?;
    Err(Place::file(&aside).problem(Cause::SetAside))
}

/// A file name for a text that anyone may have chosen.
fn digest(text: &str) -> String {
    Sha256::digest(text)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_outlast_a_run_and_damage_costs_one_tool() {
        let scratch = tempfile::tempdir().unwrap();
        let run = || LastArguments { directory: Some(scratch.path().into()), ..Default::default() };
        let exact = r#"{"b":1.0,"a":9007199254740993,"c":null}"#;
        for tool in ["../one", "two"] {
            run().remember(tool, Json::parse(exact).unwrap()).unwrap();
        }
        let damaged = run().path("two").unwrap();
        fs::write(&damaged, "{\"b\":").unwrap();

        assert_eq!(run().recall("../one").unwrap().unwrap().view().text(), exact);
        let problem = run().remember("two", Json::parse("{}").unwrap()).unwrap_err();
        assert!(problem.to_string().contains(".damaged"), "{problem}");
        assert_eq!(fs::read_to_string(damaged.with_extension("damaged")).unwrap(), "{\"b\":");
        assert_eq!(run().recall("two").unwrap().unwrap().view().text(), "{}");
    }
}
