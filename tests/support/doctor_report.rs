//! What `mcptick doctor` says of a server.

use serde_json::Value;

use super::{Sandbox, assert_mentions};

/// The JSON report of one run of the doctor.
pub(crate) struct DoctorReport(Value);

impl DoctorReport {
    /// Runs the doctor, and checks that its probes, findings and exit code agree.
    #[track_caller]
    pub(crate) fn run(sandbox: &Sandbox, line: &str) -> Self {
        let outcome = sandbox.run(&format!("doctor --format json --fail-on warning {line}"));
        let json = serde_json::from_str(&outcome.stdout);
        let report =
            Self(json.unwrap_or_else(|error| panic!("{error}; stderr:\n{}", outcome.stderr)));
        let mut blamed: Vec<_> = report
            .probes()
            .flat_map(|probe| strings(&probe["rules"]))
            .collect();
        blamed.sort_unstable();
        blamed.dedup();
        assert_eq!(
            blamed,
            report.rules(&["error", "warning"]),
            "{:#}",
            report.0
        );
        assert_eq!(
            outcome.code(),
            Some(i32::from(!blamed.is_empty())),
            "{:#}",
            report.0
        );
        sandbox.tolerate(
            "closed-early",
            "the doctor closes stdin in mid-call, and at its deadline",
        );
        for rule in blamed {
            sandbox.tolerate(
                rule,
                "the doctor found it too, and the test judges the doctor",
            );
        }
        report
    }

    fn probes(&self) -> impl Iterator<Item = &Value> {
        self.0["probes"].as_array().unwrap().iter()
    }

    /// The names of the probes with this status.
    pub(crate) fn with_status(&self, status: &str) -> Vec<&str> {
        let probes = self.probes().filter(|probe| probe["status"] == status);
        probes
            .map(|probe| probe["name"].as_str().unwrap())
            .collect()
    }

    /// The rules of the findings with these severities, sorted.
    pub(crate) fn rules(&self, severities: &[&str]) -> Vec<&str> {
        let findings = self.0["findings"].as_array().unwrap().iter();
        let chosen =
            findings.filter(|finding| severities.iter().any(|name| finding["severity"] == *name));
        let mut rules: Vec<_> = chosen
            .map(|finding| finding["rule"].as_str().unwrap())
            .collect();
        rules.sort_unstable();
        rules.dedup();
        rules
    }

    #[track_caller]
    fn probe(&self, name: &str) -> &Value {
        self.probes().find(|probe| probe["name"] == name).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_says(&self, probe: &str, status: &str, phrase: &str) {
        let probe = self.probe(probe);
        assert_eq!(probe["status"], status, "{:#}", self.0);
        assert_mentions(probe["detail"].as_str().unwrap(), &[phrase]);
    }

    #[track_caller]
    pub(crate) fn assert_blames(&self, probe: &str, rule: &str) {
        assert!(
            strings(&self.probe(probe)["rules"]).any(|name| name == rule),
            "{:#}",
            self.0
        );
    }

    #[track_caller]
    pub(crate) fn assert_only_fails(&self, probes: &[&str]) {
        assert_eq!(self.with_status("failed"), probes, "{:#}", self.0);
    }
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|value| value.as_str().unwrap())
}
