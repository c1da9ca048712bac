//! Has a `when` expression compare text as a rule's keys do.
//!
//! A card's text reaches an expression in its comparing form, so `"Pokémon"` in the expression is
//! put in that form too.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, Expr, LiteralValue, operators},
};
use market::text;

const COMPARISONS: [&str; 6] = [
    operators::EQUALS,
    operators::NOT_EQUALS,
    operators::IN,
    "contains",
    "startsWith",
    "endsWith",
];

/// The form that a field's text has.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// Lower case, with no accents.
    Folded,
    /// Folded, with no spaces or punctuation, and one spelling of each name.
    Key,
    /// An address.
    Exact,
}

/// Rewrites the text in an expression. The error tells of text that can never match.
pub(crate) fn normalise(node: &mut IdedExpr) -> Result<(), String> {
    match &mut node.expr {
        Expr::Call(call) => normalise_call(call),
        Expr::List(list) => list.elements.iter_mut().try_for_each(normalise),
        Expr::Literal(LiteralValue::String(literal)) if text::fold(literal) != **literal => {
            Err(format!(
                "a card's text is in lower case with no accents here, so write {:?}",
                text::excerpt(&text::fold(literal), 40)
            ))
        }
        _ => Ok(()),
    }
}

fn normalise_call(call: &mut CallExpr) -> Result<(), String> {
    let function = call.func_name.as_str();
    let mut operands: Vec<&mut IdedExpr> = call
        .target
        .as_deref_mut()
        .into_iter()
        .chain(&mut call.args)
        .collect();
    let form = operands.iter().find_map(|operand| form_of(operand));
    for operand in &mut operands {
        match form {
            Some(form) if COMPARISONS.contains(&function) => put_in_form(operand, form)?,
            Some(Form::Exact) => {}
            _ if function == "matches" => normalise_pattern(operand, form)?,
            _ => normalise(operand)?,
        }
    }
    Ok(())
}

/// The form of a text field, or of the first one in a list.
fn form_of(node: &IdedExpr) -> Option<Form> {
    match &node.expr {
        Expr::Select(select) => match select.field.as_str() {
            "name" | "set" => Some(Form::Folded),
            "franchise" | "grader" => Some(Form::Key),
            "seller" => Some(Form::Exact),
            _ => None,
        },
        Expr::List(list) => list.elements.iter().find_map(form_of),
        _ => None,
    }
}

fn put_in_form(node: &mut IdedExpr, form: Form) -> Result<(), String> {
    match &mut node.expr {
        Expr::Literal(LiteralValue::String(literal)) => {
            let formed = match form {
                Form::Folded => text::fold(literal),
                Form::Key => text::key(literal).into(),
                Form::Exact => return Ok(()),
            };
            if formed.is_empty() && !literal.is_empty() {
                return Err(format!(
                    "{:?} has nothing to match",
                    text::excerpt(literal, 40)
                ));
            }
            *literal = formed.into();
            Ok(())
        }
        Expr::List(list) => list
            .elements
            .iter_mut()
            .try_for_each(|item| put_in_form(item, form)),
        _ => normalise(node),
    }
}

/// A pattern cannot be put in lower case, since `\D` is not `\d`. It is made to ignore case.
fn normalise_pattern(node: &mut IdedExpr, form: Option<Form>) -> Result<(), String> {
    let Expr::Literal(LiteralValue::String(pattern)) = &mut node.expr else {
        return normalise(node);
    };
    if form == Some(Form::Key) {
        check_pattern_for_key(pattern)?;
    }
    let mut plain = String::from("(?i)");
    for character in pattern.chars() {
        if character.is_ascii() {
            plain.push(character);
        } else {
            plain += &regex::escape(&text::fold(&character.to_string()));
        }
    }
    *pattern = plain.into();
    Ok(())
}

/// A franchise or a grader has only letters and digits here, and one spelling.
fn check_pattern_for_key(pattern: &str) -> Result<(), String> {
    let mut is_in_class = false;
    for character in pattern.chars() {
        match character {
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            ' ' | '-' | '!' | '/' | '&' | '\'' if !is_in_class => {
                return Err(
                    "a franchise or a grader has no spaces or punctuation here: write the \
                            pattern without, or use `in [...]`"
                        .into(),
                );
            }
            _ => {}
        }
    }
    for word in pattern.split(|character: char| !character.is_alphanumeric()) {
        let key = text::key(word);
        if key != text::fold(word) {
            return Err(format!(
                "{word:?} is spelt {key:?} here: write that, or use `in [...]`"
            ));
        }
    }
    Ok(())
}
