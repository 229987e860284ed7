//! The `--fault` option, which `proxy`, `mock` and `run` share.

use super::failure::CommandError;
use crate::analysis::fault_rule::FaultRule;
use crate::proxy::FaultInjector;
use crate::text;

const MAX_RULES: usize = 100;

#[derive(clap::Args)]
pub(super) struct FaultArgs {
    /// Inject a fault, as in 'tool:search nth:2 => drop'. The actions are delay TIME, drop, error
    /// CODE, cut, status CODE and cancel TIME
    #[arg(long, value_name = "FILTER => ACTION", allow_hyphen_values = true)]
    fault: Vec<String>,
}

impl FaultArgs {
    /// The rules for one HTTP proxy, or `None` without `--fault`.
    pub(super) fn for_http(&self) -> Result<Option<FaultInjector>, CommandError> {
        Ok(injector(self.rules()?))
    }

    /// The rules for a stdio proxy, or `None` without `--fault`.
    pub(super) fn for_stdio(&self) -> Result<Option<FaultInjector>, CommandError> {
        self.refuse_http_rules()?;
        Ok(injector(self.rules()?))
    }

    /// Fails if a rule works only over HTTP.
    pub(super) fn refuse_http_rules(&self) -> Result<(), CommandError> {
        match self.rules()?.iter().find(|rule| rule.needs_http()) {
            Some(rule) => Err(bad_rule(
                &rule.text,
                "status needs an HTTP server; on stdio, use error CODE",
            )),
            None => Ok(()),
        }
    }

    /// The options that give another `mcptick proxy` those of the rules that work on stdio.
    pub(super) fn stdio_words(&self) -> Result<Vec<String>, CommandError> {
        let mut rules = self.rules()?;
        rules.retain(|rule| !rule.needs_http());
        let word = |rule: &FaultRule| format!("--fault={}", rule.text);
        Ok(rules.iter().map(word).collect())
    }

    fn rules(&self) -> Result<Vec<FaultRule>, CommandError> {
        if self.fault.len() > MAX_RULES {
            return Err(CommandError::usage(format!(
                "--fault is given more than {MAX_RULES} times; use lists, as in id:5,6"
            )));
        }
        let parse = |rule: &String| FaultRule::parse(rule).map_err(|why| bad_rule(rule, &why));
        self.fault.iter().map(parse).collect()
    }
}

fn injector(rules: Vec<FaultRule>) -> Option<FaultInjector> {
    if rules.is_empty() {
        None
    } else {
        Some(FaultInjector::new(rules))
    }
}

fn bad_rule(rule: &str, problem: &str) -> CommandError {
    CommandError::usage(text::escape(&format!("--fault '{rule}': {problem}")).into_owned())
}
