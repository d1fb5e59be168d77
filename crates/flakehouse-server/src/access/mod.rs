//! Who calls, and what they may see and do.

mod caller;
pub(crate) mod cookie;
mod keyring;
mod origin;
mod tokens;

pub(crate) use caller::Caller;
pub(crate) use keyring::Keyring;
pub(crate) use origin::{PROOF, form_proof, is_loopback, refuse_other_sites};
pub use tokens::{Role, Token, TokenError, Tokens};
