//! Cards that were really printed, from the two tables beside this file. Only their values are made
//! up.

use std::sync::LazyLock;

use rand::{RngExt, rngs::StdRng};

/// The first rows of the table are drawn far more often, so that a small market has copies.
const FAVOURITES: usize = 16;

static SETS: LazyLock<Vec<Set>> =
    LazyLock::new(|| rows(include_str!("sets.csv")).map(Set::from_row).collect());
static PRINTINGS: LazyLock<Vec<Printing>> = LazyLock::new(|| {
    rows(include_str!("printings.csv"))
        .map(Printing::from_row)
        .collect()
});

pub(super) struct Set {
    id: &'static str,
    pub franchise: &'static str,
    pub language: &'static str,
    pub year: u16,
    /// What its numbers begin with, which a label may drop.
    pub number_prefix: &'static str,
    /// What labels call it. The first is its proper name.
    pub names: Vec<&'static str>,
}

pub(super) struct Printing {
    pub set: &'static Set,
    pub number: &'static str,
    pub name: &'static str,
    /// `Holo` or `Full Art`. Every copy has it, and only some labels say so.
    pub finish: Option<&'static str>,
    /// The other forms in which this number was printed.
    pub variants: Vec<&'static str>,
    /// The value of a plain one at PSA 10.
    pub dollars: u32,
}

impl Set {
    fn from_row(row: [&'static str; 6]) -> Self {
        let [id, franchise, language, year, number_prefix, names] = row;
        Self {
            id,
            franchise,
            language,
            year: year.parse().expect("a set's year is a number"),
            number_prefix,
            names: list(names),
        }
    }
}

impl Printing {
    fn from_row(row: [&'static str; 6]) -> Self {
        let [set_id, number, name, finish, variants, dollars] = row;
        let set = SETS.iter().find(|set| set.id == set_id);
        Self {
            set: set.expect("a printing's set is in sets.csv"),
            number,
            name,
            finish: Some(finish).filter(|finish| !finish.is_empty()),
            variants: list(variants),
            dollars: dollars.parse().expect("a printing's value is a number"),
        }
    }

    pub fn random(rng: &mut StdRng) -> &'static Self {
        let among = if rng.random_ratio(1, 3) {
            FAVOURITES
        } else {
            PRINTINGS.len()
        };
        &PRINTINGS[rng.random_range(0..among)]
    }

    /// The first in the table with this name.
    pub fn named(name: &str) -> &'static Self {
        let printing = PRINTINGS.iter().find(|printing| printing.name == name);
        printing.expect("the name is in printings.csv")
    }
}

/// No field of these tables holds a comma, so none is quoted.
fn rows(table: &'static str) -> impl Iterator<Item = [&'static str; 6]> {
    table.lines().skip(1).map(|line| {
        let fields: Vec<&'static str> = line.split(',').collect();
        <[&'static str; 6]>::try_from(fields).expect("a row has six fields")
    })
}

fn list(field: &'static str) -> Vec<&'static str> {
    field.split_terminator('|').collect()
}
