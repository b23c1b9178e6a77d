//! Tells the measured program's processes from other people's.

use crate::{Detail, Owner, Process, Sysroot};
use std::collections::HashMap;
use std::path::Path;

/// Deeper than any real tree of processes.
const DEEPEST_TREE: usize = 256;
/// The name of NVIDIA's multi-process server, which holds a card for clients that are not listed.
const MPS_SERVER: &str = "nvidia-cuda-mps";

#[derive(Debug, Clone)]
pub struct Ownership {
    root: Sysroot,
    /// Process ids in `root` may not be the driver's, so only a match with our own means anything.
    contained: bool,
    /// What the environment of the measured processes holds and no other's does.
    token: Option<Vec<u8>>,
    known: HashMap<u32, (Owner, Option<String>)>,
}

impl Ownership {
    pub fn new(root: &Sysroot, contained: bool, marks_file: Option<&Path>) -> Self {
        let token = marks_file.map(|path| path.as_os_str().as_encoded_bytes().to_vec());
        Self { root: root.clone(), contained, token, known: HashMap::new() }
    }

    /// Fills in the owners, and under [`Detail::Full`] the names.
    pub fn identify(&mut self, processes: &mut [Process], detail: Detail) {
        self.known.retain(|pid, _| processes.iter().any(|process| process.pid == *pid));
        for process in processes {
            let known = self.known.get(&process.pid).cloned().unwrap_or_else(|| self.look_up(process.pid));
            self.known.insert(process.pid, known.clone());
            process.owner = known.0;
            process.name = known.1.filter(|_| detail == Detail::Full);
        }
    }

    /// The name and the parent of a process.
    fn stat(&self, pid: &str) -> Option<(String, u32)> {
        let stat = std::fs::read(self.root.path(format!("/proc/{pid}/stat"))).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        Some((name.to_owned(), rest.split_whitespace().nth(1)?.parse().ok()?))
    }

    fn look_up(&self, pid: u32) -> (Owner, Option<String>) {
        let Some((name, _)) = self.stat(&pid.to_string()) else { return (Owner::Unknown, None) };
        // Under a host's /proc this process has another id than it has for itself.
        let own = std::fs::read_link(self.root.path("/proc/self"))
            .ok()
            .and_then(|link| link.to_str()?.parse().ok());
        let own = own.unwrap_or_else(std::process::id);
        let mut lineage =
            std::iter::successors(Some(pid), |pid| Some(self.stat(&pid.to_string())?.1)).take(DEEPEST_TREE);
        let owner = if lineage.any(|ancestor| ancestor == own) || self.has_token(pid) {
            Owner::Ours
        } else if self.contained || name.starts_with(MPS_SERVER) {
            Owner::Unknown
        } else {
            Owner::Other
        };
        (owner, Some(name))
    }

    /// A descendant that outlived its parent is known only by its environment.
    fn has_token(&self, pid: u32) -> bool {
        let Some(token) = &self.token else { return false };
        let environment = std::fs::read(self.root.path(format!("/proc/{pid}/environ"))).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|entry| entry.ends_with(token))
    }
}
