//! A rule's `when`: an expression in CEL.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use cel::{
    Context, ExecutionError, IdedExpr, Value, common::ast::Expr, extractors::This, parser::Parser,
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

fn amount(amount: Usdc) -> Value {
    Value::Float(amount.micro() as f64 / 1e6)
}

fn text(text: &str) -> Value {
    text.to_owned().into()
}

/// Each field, whether it is text, and how to read it. Every number is a double, since CEL will not
/// multiply mixed ones.
const FIELDS: [(&str, &str, bool, Read); 14] = [
    ("card", "name", true, |subject| subject.name().map(text)),
    ("card", "set", true, |subject| subject.set().map(text)),
    ("card", "franchise", true, |subject| {
        subject.franchise().map(text)
    }),
    ("card", "grader", true, |subject| subject.grader().map(text)),
    ("card", "grade", false, |subject| {
        subject.grade()?.to_string().parse().ok().map(Value::Float)
    }),
    ("card", "year", false, |subject| {
        subject.card.year().map(|year| Value::Float(year.into()))
    }),
    ("card", "insured", false, |subject| {
        subject.value.map(amount)
    }),
    ("ask", "price", false, |subject| subject.price.map(amount)),
    ("ask", "previous_price", false, |subject| {
        subject.previous_price.map(amount)
    }),
    ("ask", "seller", true, |subject| {
        subject.seller.map(|seller| seller.to_string().into())
    }),
    ("bids", "best", false, |subject| {
        subject.best_bid().map(amount)
    }),
    ("bids", "count", false, |subject| {
        Some(Value::Float(subject.count_bids()? as f64))
    }),
    ("comps", "median", false, |subject| {
        subject.card.comps.as_ref()?.median_usdc.map(amount)
    }),
    ("comps", "count", false, |subject| {
        Some(Value::Float(
            subject
                .card
                .comps
                .as_ref()
                .map_or(0, |comps| comps.count)
                .into(),
        ))
    }),
];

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
        let first_line = |errors: cel::ParseErrors| match errors
            .to_string()
            .lines()
            .next()
            .unwrap_or_default()
        {
            line if line.to_lowercase().contains("recursion") => {
                format!("it is nested deeper than the limit of {MAX_DEPTH}")
            }
            line => line.to_owned(),
        };
        let mut tree = Parser::new()
            .max_recursion_depth(MAX_DEPTH)
            .parse(&source)
            .map_err(first_line)?;
        check(&tree)?;
        let unmatchable_text = literals::normalise(&mut tree).err().map(Into::into);
        match evaluate(&tree, sample) {
            Ok(Value::Bool(_)) => Ok(Self {
                source,
                tree: tree.into(),
                unmatchable_text,
            }),
            _ => Err("it must be true or false".into()),
        }
    }
}

fn sample(_: Read, is_text: bool) -> Option<Value> {
    Some(if is_text {
        text("a")
    } else {
        Value::Float(1.0)
    })
}

/// With no loops, and no pattern but those that it spells out, the cost of an expression is bounded
/// by its length.
fn check(node: &IdedExpr) -> Result<(), String> {
    let fields = || {
        FIELDS
            .map(|(object, field, ..)| format!("{object}.{field}"))
            .join(", ")
    };
    match &node.expr {
        Expr::Literal(_) => Ok(()),
        Expr::List(list) => list.elements.iter().try_for_each(check),
        Expr::Call(call)
            if call.func_name.starts_with(char::is_alphabetic)
                && !FUNCTIONS.contains(&&*call.func_name) =>
        {
            Err(format!(
                "there is no function {}. There are: {}",
                call.func_name,
                FUNCTIONS.join(", ")
            ))
        }
        Expr::Call(call)
            if call.func_name == "matches"
                && !matches!(
                    call.args.last().map(|pattern| &pattern.expr),
                    Some(Expr::Literal(_))
                ) =>
        {
            Err("the pattern of matches must be text in quotes".into())
        }
        Expr::Call(call) => {
            call.target
                .as_deref()
                .into_iter()
                .chain(&call.args)
                .try_for_each(check)?;
            // The trial run may never reach this part, so each is tried alone.
            match evaluate(node, sample) {
                Ok(_) => Ok(()),
                Err(ExecutionError::FunctionError { function, message })
                    if function == "matches" =>
                {
                    Err(message)
                }
                Err(cause) => Err(format!(
                    "{cause}. Every number here is a double: write 2.0 for 2"
                )),
            }
        }
        Expr::Select(select)
            if FIELDS.iter().any(|(object, field, ..)| {
                select.field == *field
                    && matches!(&select.operand.expr, Expr::Ident(name) if name == object)
            }) =>
        {
            Ok(())
        }
        Expr::Select(_) | Expr::Ident(_) => Err(format!(
            "it names something unknown. There are: {}",
            fields()
        )),
        _ => Err("loops, maps and structs are not allowed".into()),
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
            let why = match &*cause {
                regex::Error::CompiledTooBig(_) => {
                    "it compiles to more than the limit of 512 KiB".to_owned()
                }
                cause => cause
                    .to_string()
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .trim_start_matches("error: ")
                    .to_owned(),
            };
            ExecutionError::function_error("matches", format!("its pattern cannot be used: {why}"))
        })?;
    Ok(regex.is_match(&text))
}

fn evaluate(
    tree: &IdedExpr,
    value_of: impl Fn(Read, bool) -> Option<Value>,
) -> Result<Value, ExecutionError> {
    thread_local!(static STANDARD: Context<'static, 'static> = {
        let mut standard = Context::default();
        standard.add_function("matches", matches).expect("the library's own is left out");
        standard
    });
    STANDARD.with(|standard| {
        let mut scope = standard.new_inner_scope();
        for fields in FIELDS.chunk_by(|a, b| a.0 == b.0) {
            let known: HashMap<_, _> = fields
                .iter()
                .filter_map(|(_, field, is_text, read)| Some((*field, value_of(*read, *is_text)?)))
                .collect();
            scope.add_variable_from_value(fields[0].0, known);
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
        if let Ok(Value::Bool(holds)) = evaluate(&self.tree, |read, _| read(subject)) {
            Some(holds)
        } else {
            None
        }
    }
}
