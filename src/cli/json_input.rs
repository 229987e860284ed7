//! JSON that the user supplies: inline, or from a file however it was saved.

use std::io;

use serde_json::value::RawValue;

use super::failure::Failure;
use crate::text;
use crate::wire::Json;

/// Reads the object that `flag` was given: JSON, `@FILE`, or `@-` for stdin.
pub(super) fn object(flag: &str, given: Option<&str>) -> Result<Box<RawValue>, Failure> {
    let given = given.unwrap_or("{}");
    let (source, origin) = match given.strip_prefix('@') {
        Some(path) => (read(path)?, format!("{flag} {given}")),
        None => (given.to_owned(), flag.to_owned()),
    };
    let example = format!("write it like {flag} '{{\"name\":\"value\"}}', or {flag} @FILE");
    match serde_json::from_str::<Box<RawValue>>(&source) {
        Ok(json) if Json::from(&*json).is_object() => Ok(json),
        Ok(_) => Err(Failure::usage(format!("{origin} is JSON but no object; {example}"))),
        Err(error) if given.starts_with('@') => {
            Err(Failure::usage(format!("{origin} is not JSON: {error}")))
        }
        Err(error) => Err(Failure::usage(format!("{origin} is not JSON: {error}; {example}"))),
    }
}

fn read(path: &str) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    let read = match path {
        "-" => io::copy(&mut io::stdin(), &mut bytes).map(|_| bytes),
        _ => std::fs::read(path),
    };
    let bytes = read.map_err(|error| Failure::usage(format!("cannot read {path}: {error}")))?;
    let text = text::decode_file(&bytes).map(Into::into);
    text.ok_or_else(|| {
        Failure::usage(format!("{path} is neither UTF-8 nor UTF-16; save it as UTF-8"))
    })
}
