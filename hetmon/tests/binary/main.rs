//! The real binary: in tmux, in a pipe, and as a server.

mod node;
mod rows;
mod serving;
mod terminal;
