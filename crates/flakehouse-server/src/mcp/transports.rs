//! The two ways in: standard input and output, and the server's route.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use flakehouse::Store;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService, stdio};

use super::tools::Tools;
use crate::access::Caller;
use crate::app::App;
use crate::{Config, Mount, ServeError};

const REQUEST_BYTES: usize = 1 << 20;

/// Answers one client on standard input and output until it leaves, about one `project` or about all.
/// Of `config`, the queries and the limits count.
pub async fn serve_mcp(store: Store, config: Config, project: Option<String>) -> Result<(), ServeError> {
    let app = App::new(store, config, Mount::default()).await?;
    match (Tools { app, caller: Caller { token: None }, project }).serve(stdio()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|cause| ServeError::Mcp(cause.to_string())),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(cause) => Err(ServeError::Mcp(cause.to_string())),
    }
}

/// It keeps no session, so each request shows its token, and any server may answer it.
pub(crate) async fn over_http(State(app): State<App>, caller: Caller, request: Request) -> Response {
    let tools = Tools { app, caller, project: None };
    // `Caller` and the router have checked the host and the origin.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(REQUEST_BYTES);
    let service = StreamableHttpService::new(
        move || Ok(tools.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    service.handle(request).await.into_response()
}
