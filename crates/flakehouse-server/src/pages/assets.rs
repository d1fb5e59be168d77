//! The files that pages load, compiled in.

use std::sync::OnceLock;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;
use sha2::{Digest, Sha256};

pub(super) struct Asset {
    pub(super) path: &'static str,
    kind: &'static str,
    content: &'static str,
    hash: OnceLock<String>,
}

pub(super) static STYLE: Asset = Asset {
    path: "/assets/dashboard.css",
    kind: "text/css; charset=utf-8",
    content: concat!(include_str!("assets/base.css"), include_str!("assets/parts.css")),
    hash: OnceLock::new(),
};

pub(super) static ICON: Asset = Asset {
    path: "/assets/icon.svg",
    kind: "image/svg+xml",
    content: include_str!("assets/icon.svg"),
    hash: OnceLock::new(),
};

impl Asset {
    /// It changes with the content, so a browser may keep the file for good.
    pub(super) fn address(&self) -> String {
        let hash = self.hash.get_or_init(|| hex::encode(&Sha256::digest(self.content)[..6]));
        format!("{}{}?{hash}", crate::mount::base_path(), self.path)
    }

    pub(super) async fn serve(&'static self) -> impl IntoResponse {
        ([(CONTENT_TYPE, self.kind), (CACHE_CONTROL, "public, max-age=31536000, immutable")], self.content)
    }
}
