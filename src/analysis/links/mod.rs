//! The links of a session: values that first appear in a result, and that the client sends back.
//!
//! A server makes such values anew in each run, so a replay must send the new ones, and a
//! comparison must not count them. Nothing here contacts a server. Read [`SessionLinks`] and
//! [`LinkedValues`] first.
//!
//! Equal text is not enough for a link. `shape` says how likely a value is to be equal by chance,
//! and `name` says what it is the id of. `finder` uses both.

mod finder;
mod generated;
mod link;
mod name;
mod place;
mod scalars;
mod shape;
#[cfg(test)]
mod tests;
mod values;
mod words;

pub(crate) use finder::LinkFinder;
pub(crate) use generated::GeneratedValues;
pub(crate) use link::{LinkIndex, LinkUse, SessionLinks, substitute};
pub(crate) use name::CallContext;
pub(crate) use place::ValuePlace;
pub(crate) use scalars::{for_each_value, is_number, json_in_text, plain_text};
pub(crate) use shape::differ_in_generated_values;
pub(crate) use values::LinkedValues;
