//! Where events come from: this node's sensors, a recording, or other nodes.

mod local;
mod remote;
mod replay;

pub use local::Local;
pub use remote::follow;
pub use replay::Player;

pub enum Source {
    Local(Box<Local>),
    Replay(Box<Player>),
    /// Each node is followed by a thread of its own.
    Remote,
}

impl Source {
    pub fn player(&mut self) -> Option<&mut Player> {
        if let Self::Replay(player) = self { Some(player) } else { None }
    }

    /// Takes the last readings.
    pub fn finish(self) {
        if let Self::Local(local) = self {
            local.finish();
        }
    }
}
