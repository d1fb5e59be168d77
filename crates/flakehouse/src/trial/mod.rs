//! Answers under other settings, from a replay that stores nothing.

mod preview;
mod session;
