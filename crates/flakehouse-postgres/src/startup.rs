//! Signing in: the password is a token, and any user and database name will do.

use std::collections::HashMap;
use std::fmt::Debug;

use async_trait::async_trait;
use datafusion_postgres::pgwire::api::auth::{
    ServerParameterProvider, StartupHandler, finish_authentication, protocol_negotiation,
    save_startup_parameters_to_metadata,
};
use datafusion_postgres::pgwire::api::{
    ClientInfo, PgWireConnectionState, PidSecretKeyGenerator, RandomPidSecretKeyGenerator,
};
use datafusion_postgres::pgwire::error::{ErrorInfo, PgWireError, PgWireResult};
use datafusion_postgres::pgwire::messages::startup::Authentication;
use datafusion_postgres::pgwire::messages::{PgWireBackendMessage, PgWireFrontendMessage};
use futures::{Sink, SinkExt};

use crate::connection::{CONNECTIONS, Connection, SignedIn};
use crate::error::{Problem, State};
use crate::session::{Session, Settings};

#[async_trait]
impl StartupHandler for Connection {
    async fn on_startup<C>(&self, client: &mut C, message: PgWireFrontendMessage) -> PgWireResult<()>
    where
        C: ClientInfo + Sink<PgWireBackendMessage> + Unpin + Send + Sync,
        C::Error: Debug,
        PgWireError: From<<C as Sink<PgWireBackendMessage>>::Error>,
    {
        let outcome = async {
            let secret = match message {
                PgWireFrontendMessage::Startup(startup) => {
                    protocol_negotiation(client, &startup).await?;
                    save_startup_parameters_to_metadata(client, &startup);
                    if self.host.identify(None).await.is_err() {
                        // Only a hash is stored, which rules out SCRAM.
                        client.set_state(PgWireConnectionState::AuthenticationInProgress);
                        let ask = PgWireBackendMessage::Authentication(Authentication::CleartextPassword);
                        return Ok(client.send(ask).await?);
                    }
                    None
                }
                PgWireFrontendMessage::PasswordMessageFamily(password) => {
                    Some(password.into_password()?.password)
                }
                _ => return Err(PgWireError::NotReadyForQuery),
            };
            self.host.identify(secret.as_deref()).await.map_err(Problem::from)?;
            let place = self.places.clone().try_acquire_owned().map_err(|_| {
                let detail = format!("the server is at its limit of {CONNECTIONS} connections");
                PgWireError::UserError(ErrorInfo::new("FATAL".into(), "53300".into(), detail).into())
            })?;
            let (pid, key) = RandomPidSecretKeyGenerator::default().generate(client);
            client.set_pid_and_secret_key(pid, key.clone());
            let (handle, registration) = self.manager.register(pid, key);
            let mut session = Session::new(settings(client.metadata(), pid)?);
            let news = News(session.news());
            let session = session.into();
            self.signed_in.get_or_init(|| SignedIn {
                secret,
                session,
                handle,
                _place: place,
                _registration: registration,
            });
            finish_authentication(client, &news).await
        };
        // After any lesser error pgwire would go on to take queries.
        outcome.await.map_err(|error| {
            let mut info = ErrorInfo::from(error);
            info.severity = "FATAL".into();
            PgWireError::UserError(info.into())
        })
    }
}

struct News(Vec<(&'static str, String)>);

impl ServerParameterProvider for News {
    fn server_parameters<C>(&self, _: &C) -> Option<HashMap<String, String>> {
        Some(self.0.iter().map(|(name, value)| (name.to_string(), value.clone())).collect())
    }
}

/// The settings that a client asks for as it connects, by name or in `options`.
fn settings(asked: &HashMap<String, String>, process: i32) -> Result<Settings, Problem> {
    let user = asked.get("user").map_or("", String::as_str);
    let mut settings = Settings::new(user, asked.get("database").map_or(user, String::as_str), process);
    // A backslash keeps a space within a value.
    let options = asked.get("options").map_or(String::new(), |options| options.replace("\\ ", "\0"));
    for option in options.split_whitespace().filter(|word| *word != "-c") {
        let pair = option.strip_prefix("-c").or(option.strip_prefix("--")).unwrap_or(option).split_once('=');
        let (name, value) = pair.ok_or_else(|| State::Syntax.because("write an option as -c name=value"))?;
        settings.set(&name.replace('-', "_"), &value.replace('\0', " "))?;
    }
    for (name, value) in asked {
        // The client is told its encoding, and follows that.
        if !["user", "database", "options", "client_encoding"].contains(&name.as_str())
            && !name.starts_with("_pq_.")
        {
            settings.set(name, value)?;
        }
    }
    Ok(settings)
}
