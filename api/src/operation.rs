//! One operation: its route, who may call it, and the schemas of its input and its reply.

use std::sync::Arc;

use control::{Control, ControlError, ErrorCode, Mode};
use futures::{FutureExt, future::BoxFuture};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{access::Level, error::ApiError};

pub(crate) type Schema = Map<String, Value>;

type Handler =
    Box<dyn Fn(Control, Level, Input) -> BoxFuture<'static, control::Result<Value>> + Send + Sync>;

/// A method, and a path under `/api`.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    Get(&'static str),
    Post(&'static str),
}

/// A request's arguments, as they arrived.
pub(crate) enum Input {
    Query(String),
    Json(Value),
}

pub struct Operation {
    pub name: &'static str,
    pub description: &'static str,
    pub(crate) route: Route,
    pub(crate) input_schema: Arc<Schema>,
    pub(crate) reply_schema: Arc<Schema>,
    /// Whether its reply can hold text that strangers wrote.
    pub(crate) has_outside_text: bool,
    /// The least that a caller needs.
    level: Level,
    needs_signer: bool,
    is_for_people: bool,
    handler: Handler,
}

impl Operation {
    /// A read-only operation. The types that `run` takes and returns give its schemas.
    pub(crate) fn new<In, Reply, Work>(
        name: &'static str,
        route: Route,
        description: &'static str,
        run: impl Fn(Control, Level, In) -> Work + Copy + Send + Sync + 'static,
    ) -> Self
    where
        In: DeserializeOwned + JsonSchema + Send + 'static,
        Reply: Serialize + JsonSchema + Send + 'static,
        Work: Future<Output = control::Result<Reply>> + Send + 'static,
    {
        let handler: Handler = Box::new(move |control: Control, level: Level, input: Input| {
            let work = async move {
                let input: In = input.parse()?;
                let reply = run(control, level, input).await?;
                serde_json::to_value(reply).map_err(ControlError::unavailable)
            };
            work.boxed()
        });
        Self {
            name,
            description,
            route,
            input_schema: Arc::new(input_schema::<In>()),
            reply_schema: Arc::new(reply_schema::<Reply>()),
            has_outside_text: true,
            level: Level::View,
            needs_signer: false,
            is_for_people: false,
            handler,
        }
    }

    /// It changes something, so viewers may not call it.
    pub(crate) fn needing(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Only a person may do it, so it is no tool.
    pub(crate) fn for_people(self) -> Self {
        Self {
            is_for_people: true,
            ..self
        }
    }

    pub(crate) fn with_signer(self) -> Self {
        Self {
            needs_signer: true,
            ..self
        }
    }

    pub(crate) fn without_outside_text(self) -> Self {
        Self {
            has_outside_text: false,
            ..self
        }
    }

    pub(crate) fn changes_state(&self) -> bool {
        self.level > Level::View
    }

    /// Whether an agent is offered it, with this token and in this trading mode.
    pub(crate) fn is_tool(&self, level: Level, mode: Mode) -> bool {
        let lacks_signer = self.needs_signer && mode == Mode::Paper;
        level >= self.level && !self.is_for_people && !lacks_signer
    }

    pub fn policy(&self) -> String {
        let effect = if self.changes_state() {
            "changes state"
        } else {
            "read-only"
        };
        if self.needs_signer {
            format!("{effect}, needs the signer")
        } else {
            effect.to_owned()
        }
    }

    pub(crate) async fn call(
        &self,
        control: Control,
        level: Level,
        input: Input,
    ) -> Result<Value, ApiError> {
        if level < self.level {
            let why =
                "this needs the operating token. `slabscout board` prints a link that holds it";
            return Err(ApiError::new(ErrorCode::Forbidden, why));
        }
        Ok((self.handler)(control, level, input).await?)
    }
}

impl Input {
    fn parse<T: DeserializeOwned>(self) -> control::Result<T> {
        match self {
            Self::Query(query) => serde_urlencoded::from_str(&query).map_err(ControlError::invalid),
            Self::Json(body) => serde_json::from_value(body).map_err(ControlError::invalid),
        }
    }
}

fn input_schema<T: JsonSchema>() -> Schema {
    schema_of::<T>(SchemaSettings::draft2020_12().for_deserialize())
}

/// It allows further keys, since MCP adds one.
pub(crate) fn reply_schema<T: JsonSchema>() -> Schema {
    let mut schema = schema_of::<T>(SchemaSettings::draft2020_12().for_serialize());
    schema.remove("additionalProperties");
    schema
}

/// Whole in itself, since many MCP clients follow no references.
fn schema_of<T: JsonSchema>(mut settings: SchemaSettings) -> Schema {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let root = settings.into_generator().into_root_schema_for::<T>();
    let mut schema = root.as_object().cloned().unwrap_or_default();
    schema.remove("title");
    // Clients expect the key even where there are none.
    schema
        .entry("properties")
        .or_insert_with(|| Map::new().into());
    schema
}
