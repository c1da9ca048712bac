//! A rule's `when`: an expression in CEL.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use cel::{
    Context, ExecutionError, IdedExpr, Value,
    common::ast::{CallExpr, Expr},
    extractors::This,
    parser::Parser,
};
use market::Usdc;
use moka::sync::Cache;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use crate::{Subject, literals};

const MAX_CHARS: usize = 500;
const MAX_DEPTH: u16 = 16;
/// Of a pattern once it is compiled.
const MAX_PATTERN_BYTES: usize = 512 << 10;
const FUNCTIONS: [&str; 8] = [
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "size",
    "double",
    "int",
    "string",
];

type Read = fn(&Subject<'_>) -> Option<Value>;

/// A fact that an expression can name, such as `card.name`.
struct Field {
    object: &'static str,
    name: &'static str,
    /// Otherwise it is a number. Every number is a double, since CEL will not multiply mixed ones.
    is_text: bool,
    read: Read,
}

impl Field {
    const fn text(object: &'static str, name: &'static str, read: Read) -> Self {
        Self {
            object,
            name,
            is_text: true,
            read,
        }
    }

    const fn number(object: &'static str, name: &'static str, read: Read) -> Self {
        Self {
            object,
            name,
            is_text: false,
            read,
        }
    }

    /// A value of the right type, for a trial run.
    fn sample(&self) -> Option<Value> {
        if self.is_text {
            Some(text("a"))
        } else {
            Some(Value::Float(1.0))
        }
    }
}

/// The fields of one object stand together.
const FIELDS: &[Field] = &[
    Field::text("card", "name", |subject| {
        Some(text(&subject.name()?.folded))
    }),
    Field::text("card", "set", |subject| Some(text(subject.set()?.name()))),
    Field::text("card", "franchise", |subject| {
        Some(text(&subject.franchises()?[0]))
    }),
    Field::text("card", "grader", |subject| subject.grader().map(text)),
    Field::number("card", "grade", |subject| {
        subject.grade()?.to_string().parse().ok().map(Value::Float)
    }),
    Field::number("card", "year", |subject| {
        Some(Value::Float(subject.printing().year?.into()))
    }),
    Field::number("card", "insured", |subject| subject.value.map(amount)),
    Field::number("ask", "price", |subject| subject.price.map(amount)),
    Field::number("ask", "previous_price", |subject| {
        subject.previous_price.map(amount)
    }),
    Field::text("ask", "seller", |subject| {
        Some(subject.seller?.to_string().into())
    }),
    Field::number("bids", "best", |subject| subject.best_bid().map(amount)),
    Field::number("bids", "count", |subject| {
        Some(Value::Float(subject.count_bids()? as f64))
    }),
    Field::number("comps", "median", |subject| {
        subject.card.comps.as_ref()?.median_usdc.map(amount)
    }),
    Field::number("comps", "count", |subject| {
        let count = subject.card.comps.as_ref().map_or(0, |comps| comps.count);
        Some(Value::Float(count.into()))
    }),
];

fn amount(amount: Usdc) -> Value {
    Value::Float(amount.micro() as f64 / 1e6)
}

fn text(text: &str) -> Value {
    text.to_owned().into()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Expression {
    source: String,
    tree: Arc<IdedExpr>,
    /// A rule file is refused for it. A stored rule set must still load.
    unmatchable_text: Option<Box<str>>,
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl From<Expression> for String {
    fn from(expression: Expression) -> Self {
        expression.source
    }
}

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        if source.chars().count() > MAX_CHARS {
            return Err(format!(
                "it is longer than the limit of {MAX_CHARS} characters"
            ));
        }
        let mut tree = parse(&source)?;
        check(&tree)?;
        let unmatchable_text = literals::normalise(&mut tree).err().map(Into::into);
        match evaluate(&tree, Field::sample) {
            Ok(Value::Bool(_)) => Ok(Self {
                source,
                tree: tree.into(),
                unmatchable_text,
            }),
            _ => Err("it must be true or false".into()),
        }
    }
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    let parser = Parser::new().max_recursion_depth(MAX_DEPTH);
    parser.parse(source).map_err(|errors| {
        let message = errors.to_string();
        let first_line = message.lines().next().unwrap_or_default();
        if first_line.to_lowercase().contains("recursion") {
            format!("it is nested deeper than the limit of {MAX_DEPTH}")
        } else {
            first_line.to_owned()
        }
    })
}

/// With no loops, and no pattern but those that it spells out, the cost of an expression is bounded
/// by its length.
fn check(node: &IdedExpr) -> Result<(), String> {
    match &node.expr {
        Expr::Literal(_) => Ok(()),
        Expr::List(list) => list.elements.iter().try_for_each(check),
        Expr::Call(call) => {
            check_call(call)?;
            // The trial run may never reach this part, so each is tried alone.
            try_alone(node)
        }
        Expr::Select(select) if is_field(&select.operand.expr, &select.field) => Ok(()),
        Expr::Select(_) | Expr::Ident(_) => {
            let names: Vec<_> = FIELDS
                .iter()
                .map(|field| format!("{}.{}", field.object, field.name))
                .collect();
            Err(format!(
                "it names something unknown. There are: {}",
                names.join(", ")
            ))
        }
        _ => Err("loops, maps and structs are not allowed".into()),
    }
}

fn is_field(operand: &Expr, name: &str) -> bool {
    let Expr::Ident(object) = operand else {
        return false;
    };
    FIELDS
        .iter()
        .any(|field| object == field.object && name == field.name)
}

fn check_call(call: &CallExpr) -> Result<(), String> {
    let function = call.func_name.as_str();
    let is_operator = !function.starts_with(char::is_alphabetic);
    if !is_operator && !FUNCTIONS.contains(&function) {
        let known = FUNCTIONS.join(", ");
        return Err(format!(
            "there is no function {function}. There are: {known}"
        ));
    }
    let last_argument = call.args.last().map(|argument| &argument.expr);
    if function == "matches" && !matches!(last_argument, Some(Expr::Literal(_))) {
        return Err("the pattern of matches must be text in quotes".into());
    }
    if let Some(target) = &call.target {
        check(target)?;
    }
    call.args.iter().try_for_each(check)
}

fn try_alone(node: &IdedExpr) -> Result<(), String> {
    match evaluate(node, Field::sample) {
        Ok(_) => Ok(()),
        Err(ExecutionError::FunctionError { function, message }) if function == "matches" => {
            Err(message)
        }
        Err(cause) => Err(format!(
            "{cause}. Every number here is a double: write 2.0 for 2"
        )),
    }
}

/// In place of the library's, which compiles a pattern of any size at each call.
fn matches(This(text): This<Arc<String>>, pattern: Arc<String>) -> Result<bool, ExecutionError> {
    static COMPILED: LazyLock<Cache<Arc<String>, Arc<Regex>>> = LazyLock::new(|| Cache::new(1_000));
    let compile = || {
        RegexBuilder::new(&pattern)
            .size_limit(MAX_PATTERN_BYTES)
            .build()
            .map(Arc::new)
    };
    let regex = COMPILED
        .try_get_with_by_ref(&pattern, compile)
        .map_err(|cause| {
            let why = pattern_problem(&cause);
            ExecutionError::function_error("matches", format!("its pattern cannot be used: {why}"))
        })?;
    Ok(regex.is_match(&text))
}

fn pattern_problem(cause: &regex::Error) -> String {
    if matches!(cause, regex::Error::CompiledTooBig(_)) {
        return "it compiles to more than the limit of 512 KiB".to_owned();
    }
    // The lines before the last quote the pattern.
    let message = cause.to_string();
    let last_line = message.lines().last().unwrap_or_default();
    last_line.trim_start_matches("error: ").to_owned()
}

fn evaluate(
    tree: &IdedExpr,
    value_of: impl Fn(&Field) -> Option<Value>,
) -> Result<Value, ExecutionError> {
    thread_local!(static STANDARD: Context<'static, 'static> = {
        let mut standard = Context::default();
        standard.add_function("matches", matches).expect("the library's own is left out");
        standard
    });
    STANDARD.with(|standard| {
        let mut scope = standard.new_inner_scope();
        for fields in FIELDS.chunk_by(|a, b| a.object == b.object) {
            let mut known = HashMap::new();
            for field in fields {
                if let Some(value) = value_of(field) {
                    known.insert(field.name, value);
                }
            }
            scope.add_variable_from_value(fields[0].object, known);
        }
        scope.resolve(tree)
    })
}

impl Expression {
    /// Why some text in it can never match, if that is so.
    pub fn unmatchable_text(&self) -> Option<&str> {
        self.unmatchable_text.as_deref()
    }

    /// A wrong yes only costs time.
    pub fn may_count_bids(&self) -> bool {
        self.source.contains("bids") && self.source.contains("count")
    }

    /// Nothing, if it rests on a fact that is unknown.
    pub fn holds(&self, subject: &Subject<'_>) -> Option<bool> {
        match evaluate(&self.tree, |field| (field.read)(subject)) {
            Ok(Value::Bool(holds)) => Some(holds),
            _ => None,
        }
    }
}
