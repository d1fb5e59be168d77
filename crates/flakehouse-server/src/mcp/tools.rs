//! Answers the calls of one caller, under the server's limits.

use flakehouse::Projects;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

use super::answer::{self, NOTICE, ROWS};
use super::listing::{self, PROJECT, own_parameters};
use crate::access::Caller;
use crate::app::App;
use crate::problem::Problem;
use crate::query::{Encoding, Page, Reading};

const PAGE: Page = Page { offset: 0, size: ROWS, counts: false };

#[derive(Clone)]
pub(super) struct Tools {
    pub(super) app: App,
    pub(super) caller: Caller,
    /// The only project that it shows, if the command line names one.
    pub(super) project: Option<String>,
}

type Arguments = Vec<(String, String)>;

fn take(arguments: &mut Arguments, name: &str) -> Option<String> {
    Some(arguments.remove(arguments.iter().position(|(key, _)| key == name)?).1)
}

impl Tools {
    /// The answer, and whether it lacks rows.
    async fn call(&self, tool: &str, mut arguments: Arguments) -> Result<(Value, bool), Problem> {
        let project = match (take(&mut arguments, PROJECT), self.project.clone()) {
            (Some(asked), Some(only)) if asked != only => {
                return Err(Problem::forbidden(format!("this server shows only the project {only:?}")));
            }
            (asked, only) => asked.or(only),
        };
        let Some(parameters) = own_parameters(tool) else {
            let rows =
                self.app.query(&self.reading(project).await?, tool, arguments, PAGE, Encoding::Json).await?;
            return Ok((rows.parse::<Value>()?.into(), rows.more));
        };
        let (first, environment) = (
            take(&mut arguments, parameters[0]),
            parameters.get(1).and_then(|name| take(&mut arguments, name)),
        );
        let Some(first) = first.filter(|_| arguments.is_empty()) else {
            return Err(Problem::invalid(format!(
                "{tool} takes {} and {PROJECT}, and needs the first",
                parameters.join(", ")
            )));
        };
        match tool {
            "case" => {
                Ok((super::case::describe(&self.app, &self.reading(project).await?, first).await?, false))
            }
            "launch" => self.launch(&self.reading(project).await?, first, environment).await,
            _ => {
                let projects = match project {
                    Some(_) => Projects::Only(vec![self.reading(project).await?.project.name().into()]),
                    None => self.caller.projects(),
                };
                let rows = self.app.sql(projects, first, None, PAGE, Encoding::Json).await?;
                Ok((rows.parse::<Value>()?.into(), rows.more))
            }
        }
    }

    /// With several projects, none is guessed: another's "nothing to fix" would be false.
    async fn reading(&self, project: Option<String>) -> Result<Reading, Problem> {
        let name = match project {
            Some(name) => name,
            None => match &self.app.projects(&self.caller).await?[..] {
                [] => return Err(Problem::not_found("the store has no results yet; is it the right one?")),
                [only] => only.clone(),
                names => {
                    return Err(Problem::invalid(format!("give {PROJECT}, one of {}", names.join(", "))));
                }
            },
        };
        self.app.reading(&self.caller, &name).await
    }

    async fn launch(
        &self,
        reading: &Reading,
        id: String,
        environment: Option<String>,
    ) -> Result<(Value, bool), Problem> {
        let ask = |query, environment: Option<&String>| {
            let environment = environment.map(|name| ("environment".into(), name.clone()));
            let arguments = [("launch_id".into(), id.clone())].into_iter().chain(environment).collect();
            self.app.query(reading, query, arguments, self.app.first_page(), Encoding::Json)
        };
        let rows = ask("launch_trouble", environment.as_ref()).await?;
        let jobs: Vec<Value> = ask("launches", None).await?.parse()?;
        let environments: Vec<_> = jobs.iter().filter_map(|row| row["environment"].as_str()).collect();
        if environment.as_deref().is_some_and(|name| !environments.contains(&name)) {
            return Err(Problem::not_found(format!("the launch has only the environments {environments:?}")));
        }
        let mut failures: Vec<Value> = rows.parse()?;
        let key = |row: &Value| {
            let field = |name: &str| row[name].as_str().unwrap_or_default().to_owned();
            (field("environment"), field("case_id"))
        };
        let failed: Vec<_> = failures.iter().filter(|row| row["flaky_run"] != true).map(key).collect();
        let blames: Vec<Value> = match failed.is_empty() {
            true => Vec::new(),
            false => self.app.blame(&reading.project, id, failed).await?.parse()?,
        };
        let blames: std::collections::HashMap<_, _> = blames.iter().map(|row| (key(row), row)).collect();
        for row in &mut failures {
            let found = blames.get(&key(row)).copied().unwrap_or(&Value::Null);
            (row["blame"], row["reason"]) = (found["blame"].clone(), found["reason"].clone());
        }
        failures.sort_by_key(|row| row["blame"] != "this_change");
        let blamed = |blame: &str| failures.iter().filter(|row| row["blame"] == blame).count();
        let counts = json!({"this_change": blamed("this_change"), "already_broken": blamed("already_broken"), "flake": blamed("flake")});
        let scope =
            "These are the tests' failures. A job can also fail outside its tests, or upload nothing.";
        Ok((
            json!({"scope": scope, "environments": environments, "blames": counts, "failures": failures}),
            rows.more,
        ))
    }
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("flakehouse", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!(
                "The history of a team's tests. Start with `fix_first` for what to fix, `launch` for why CI is red, \
                 `case` for one test, and `fix_checks` for whether a fix held. {NOTICE}"
            ))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = ListToolsResult::with_all_items(listing::tools(&self.app.config.queries));
        Ok(tools.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = &*request.name;
        if own_parameters(tool).is_none() && self.app.config.queries.get(tool).is_err() {
            return Err(ErrorData::invalid_params(format!("there is no tool {tool:?}"), None));
        }
        let arguments = request.arguments.into_iter().flatten().filter(|(_, value)| !value.is_null());
        let arguments = arguments
            .map(|(key, value)| (key, value.as_str().map_or_else(|| value.to_string(), String::from)));
        // A refusal is a result and no error of the protocol, so that the model reads it and can try again.
        let result = match self.call(tool, arguments.collect()).await {
            Ok((data, has_more)) => {
                CallToolResult::success(vec![ContentBlock::text(answer::text(data, has_more))])
            }
            Err(problem) => CallToolResult::error(vec![ContentBlock::text(answer::text(
                json!({"error": problem.detail}),
                false,
            ))]),
        };
        Ok(result.into())
    }
}
