//! Every operation, with its schemas and its policy. ChannelRouting, the OpenAPI document and MCP's
//! tools all come from here.

use std::sync::LazyLock;

use futures::{FutureExt, future::BoxFuture};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use trader::Mode;

use crate::{Level, Service, operations, service::Failure};

pub(crate) type Reply = Result<Value, Failure>;

pub(crate) enum Input {
    Query(String),
    Json(Value),
}

type Handler = Box<dyn Fn(Service, Level, Input) -> BoxFuture<'static, Reply> + Send + Sync>;

pub struct Operation {
    pub name: &'static str,
    pub description: &'static str,
    /// Its method and its path under `/api`.
    pub(crate) route: (&'static str, &'static str),
    pub(crate) changes_state: bool,
    /// The least that a caller needs.
    level: Level,
    pub(crate) needs_signer: bool,
    /// Only a person may do it, so it is no tool.
    pub(crate) is_for_people: bool,
    pub(crate) input: Map<String, Value>,
    pub(crate) output: Map<String, Value>,
    handler: Handler,
}

pub struct Module {
    pub id: &'static str,
    pub(crate) category: &'static str,
    pub(crate) depends_on: &'static [&'static str],
    pub(crate) expected_tools: &'static [&'static str],
    pub(crate) applies: fn(Level, Mode) -> bool,
    pub(crate) operations: Vec<Operation>,
}

impl Operation {
    /// `output` names each key of the reply and its JSON types, as `alerts:array next:string|null`.
    pub(crate) fn new<In, Work>(
        name: &'static str,
        route: &'static str,
        description: &'static str,
        output: &str,
        run: fn(Service, Level, In) -> Work,
    ) -> Self
    where
        In: DeserializeOwned + JsonSchema + 'static,
        Work: Future<Output = Reply> + Send + 'static,
    {
        let generator = SchemaSettings::draft2020_12()
            .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None))
            .into_generator();
        let mut input = generator
            .into_root_schema_for::<In>()
            .as_object()
            .cloned()
            .unwrap_or_default();
        input.entry("properties").or_insert(json!({}));
        input.remove("title");
        let fields: Map<_, _> = output
            .split(' ')
            .filter_map(|field| field.split_once(':'))
            .map(|(key, types)| {
                (
                    key.into(),
                    json!({"type": types.split('|').collect::<Vec<_>>()}),
                )
            })
            .collect();
        let output = Map::from_iter([
            ("type".into(), "object".into()),
            ("required".into(), fields.keys().cloned().collect()),
            ("properties".into(), fields.into()),
        ]);
        let handler = move |service, level, input| {
            let read = match input {
                Input::Query(query) => serde_urlencoded::from_str(&query).map_err(Failure::invalid),
                Input::Json(body) => serde_json::from_value(body).map_err(Failure::invalid),
            };
            read.map_or_else(
                |failure| std::future::ready(Err(failure)).boxed(),
                |input| run(service, level, input).boxed(),
            )
        };
        let route = route.split_once(' ').unwrap_or_default();
        Self {
            name,
            description,
            route,
            changes_state: false,
            level: Level::View,
            needs_signer: false,
            is_for_people: false,
            input,
            output,
            handler: Box::new(handler),
        }
    }

    pub(crate) fn changing(self) -> Self {
        Self {
            changes_state: true,
            level: Level::Operate,
            ..self
        }
    }

    pub(crate) fn for_people(self) -> Self {
        Self {
            is_for_people: true,
            ..self.changing()
        }
    }

    /// For one that changes something, but cannot lead to a trade.
    pub(crate) fn harmless(self) -> Self {
        Self {
            level: Level::Assist,
            ..self
        }
    }

    pub(crate) fn with_signer(self) -> Self {
        Self {
            needs_signer: true,
            ..self
        }
    }

    pub fn policy(&self) -> String {
        format!(
            "{}{}",
            if self.changes_state {
                "changes state"
            } else {
                "read-only"
            },
            if self.needs_signer {
                ", needs the signer"
            } else {
                ""
            }
        )
    }

    pub(crate) async fn call(&self, service: Service, level: Level, input: Input) -> Reply {
        if level < self.level {
            let why =
                "this needs the operating token. `slabscout board` prints a link that holds it";
            return Err(Failure::new("forbidden", why));
        }
        (self.handler)(service, level, input).await
    }
}

/// The modules are constants, so a failure here is a bug that any test run shows.
pub(crate) static MODULES: LazyLock<Vec<Module>> = LazyLock::new(|| {
    let modules = operations::modules();
    for (place, module) in modules.iter().enumerate() {
        let tools: Vec<_> = module
            .operations
            .iter()
            .filter(|operation| !operation.is_for_people)
            .map(|operation| operation.name)
            .collect();
        assert_eq!(tools, module.expected_tools, "the tools of {}", module.id);
        assert!(
            module
                .depends_on
                .iter()
                .all(|id| modules[..place].iter().any(|earlier| earlier.id == *id)),
            "the dependencies of {}",
            module.id
        );
        assert!(
            module
                .operations
                .iter()
                .all(|operation| !operation.changes_state || operation.route.0 == "POST"),
            "a GET in {} changes state",
            module.id
        );
    }
    modules
});

/// What an agent is offered, with this token and in this trading mode.
pub fn tools(
    level: Level,
    mode: Mode,
) -> impl Iterator<Item = (&'static Module, &'static Operation)> {
    let all = MODULES
        .iter()
        .filter(move |module| (module.applies)(level, mode))
        .flat_map(|module| {
            module
                .operations
                .iter()
                .map(move |operation| (module, operation))
        });
    all.filter(move |(_, operation)| !operation.is_for_people && level >= operation.level)
}

pub(crate) fn openapi() -> Value {
    let mut paths = json!({"/api/alerts/stream": {"get": {
        "summary": "Alerts as server-sent events. Resume with Last-Event-ID, and drop repeats by their id.",
        "responses": {"200": {"description": "The stream", "content": {"text/event-stream": {}}}},
    }}});
    for (module, operation) in MODULES.iter().flat_map(|module| {
        module
            .operations
            .iter()
            .map(move |operation| (module, operation))
    }) {
        let content = |schema| json!({"application/json": {"schema": schema}});
        let responses = json!({"200": {"description": "The reply", "content": content(&operation.output)}, "default": {"description": "{\"error\": {\"code\", \"message\", \"retryable\"}}"}});
        let mut entry = json!({"operationId": operation.name, "summary": operation.description, "description": operation.policy(), "tags": [module.category], "responses": responses});
        if operation.route.0 == "GET" {
            let is_required = |name: &str| {
                operation
                    .input
                    .get("required")
                    .and_then(Value::as_array)
                    .is_some_and(|names| names.contains(&name.into()))
            };
            let fields = operation.input["properties"]
                .as_object()
                .into_iter()
                .flatten();
            entry["parameters"] = fields.map(|(name, schema)| json!({"name": name, "in": "query", "required": is_required(name), "schema": schema})).collect();
        } else {
            entry["requestBody"] = json!({"required": true, "content": content(&operation.input)});
        }
        paths[format!("/api{}", operation.route.1)][operation.route.0.to_lowercase()] = entry;
    }
    json!({
        "openapi": "3.1.0", "info": {"title": "slabscout", "version": env!("CARGO_PKG_VERSION")}, "paths": paths,
        "security": [{"token": []}], "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    })
}
