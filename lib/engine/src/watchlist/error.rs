//! Why a watchlist is refused.

use market::AddressError;

use super::LeftOut;
use crate::file::FileError;

#[derive(Debug, thiserror::Error)]
pub enum WatchlistError {
    #[error("it has columns, but no row is a header: it needs a `name` or a `mint` column")]
    NoHeader,
    #[error("the columns {0:?} and {1:?} mean the same: remove or rename one")]
    RepeatedColumn(String, String),
    #[error("it lists no cards")]
    NoRows,
    #[error("no row makes a rule. The first is {0}")]
    AllLeftOut(LeftOut),
    #[error("line {line}: {problem}")]
    Row { line: usize, problem: Problem },
    #[error(transparent)]
    Rules(#[from] FileError),
}

/// What is wrong with one row. Each holds the cell as it was written.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("it has more cells than the header. Quote a cell that holds the separator")]
    TooManyCells,
    #[error("it names no card: fill in its name, or remove it")]
    NoCard,
    #[error("{0:?} holds a control character: remove it")]
    ControlCharacter(String),
    #[error("{0:?} is not an amount, such as 75 or $1,250.50")]
    NotAnAmount(String),
    #[error("{0:?} may be a price or a card's number: put $ or # before it")]
    BareAmount(String),
    #[error(
        "{0:?} is ambiguous: its separator may mark thousands or decimals. Write it with no \
         thousands separator, or with two decimals"
    )]
    AmbiguousAmount(String),
    #[error("{0:?} names a currency other than US dollars: convert the amounts to dollars")]
    OtherCurrency(String),
    #[error("{0:?} is not a grade, such as 9.5, PSA 10 or Ungraded")]
    NotAGrade(String),
    #[error("{0:?} is not a quantity, such as 2")]
    NotAQuantity(String),
    #[error(transparent)]
    Mint(#[from] AddressError),
}

impl Problem {
    pub(super) fn at(self, line: usize) -> WatchlistError {
        WatchlistError::Row {
            line,
            problem: self,
        }
    }
}
