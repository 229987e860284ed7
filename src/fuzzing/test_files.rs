//! Checks the reading of test files.

use crate::analysis::test_file::{TestFile, Variables, untyped_value, values_at};
use crate::protocol::Json;

/// Each mistake in a rejected file names a line of that file. In an accepted file, each step gives
/// valid JSON, whatever values its variables have.
pub fn test_file(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else {
        return;
    };
    let file = match TestFile::parse(text, &Variables::new()) {
        Ok(file) => file,
        Err(mistakes) => {
            let lines = 1..=text.split('\n').count();
            assert!(!mistakes.is_empty());
            assert!(mistakes.iter().all(|mistake| lines.contains(&mistake.line)));
            return;
        }
    };
    let result = Json::parse(r#"{"content":[{"text":"{\"id\":[1,\"a\"]}"}]}"#).unwrap();
    let captures = file.steps.iter().flat_map(|step| &step.captures);
    let awkward = untyped_value("\"\\{{a}}\n(").unwrap();
    let variables: Variables = captures
        .map(|capture| {
            (
                capture.name.clone(),
                capture.find(Ok(result)).unwrap_or(awkward.clone()),
            )
        })
        .collect();
    for (position, step) in file.steps.iter().enumerate() {
        assert!(step.waits_for.iter().all(|earlier| *earlier < position));
        assert!(step.params(&variables).is_some());
        for expectation in &step.expectations {
            let values = values_at(&expectation.path, Ok(result));
            assert!(expectation.is_met(&values, &variables).is_some());
        }
    }
}
