//! The version of a host, for the facts that differ between versions.

/// A version such as `2.1.358`. A later version is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct HostVersion(pub(crate) u32, pub(crate) u32, pub(crate) u32);

impl HostVersion {
    /// The first measured version of Claude Code with the newer handling of listens and tools.
    pub(crate) const CLAUDE_CODE_2_1_358: Self = Self(2, 1, 358);

    /// Reads three numbers with dots between them. A suffix such as `-beta` is ignored.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(['.', '-', '+']).map(str::parse);
        let mut next = || numbers.next()?.ok();
        Some(Self(next()?, next()?, next()?))
    }

    /// The version of a client. `client` is its name, perhaps followed by a space and a version.
    pub(crate) fn of_client(client: &str) -> Option<Self> {
        Self::parse(client.rsplit_once(' ')?.1)
    }
}
