//! What each heading means, and whose file it is.

use market::text;

use super::{WatchlistError, amount};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Column {
    Name,
    Mint,
    Set,
    Number,
    Year,
    Game,
    Language,
    Edition,
    Finish,
    Variety,
    Grader,
    Grade,
    Condition,
    AutographGrade,
    /// The most that the user would pay.
    Limit,
    PriceEach,
    Price,
    /// What the user says that it is worth, in place of an app's estimate.
    OwnValue,
    Estimate,
    EstimateInCents,
    MaxPct,
    Currency,
    Quantity,
}

/// Headings in the form of [`heading_key`]. Of two lines for one column, the earlier wins. What was
/// paid for a card is not here, since it is no limit.
const HEADINGS: [(Column, &str); 30] = [
    (
        Column::Name,
        "name card cardname karte kartenname nom carte nomdelacarte nombre carta",
    ),
    (
        Column::Name,
        "nome naam kaart kaartnaam productname subject",
    ),
    (
        Column::Name,
        "title cards item itemname product player playername bezeichnung",
    ),
    (Column::Mint, "mint address link url"),
    (Column::Mint, "mintaddress nftaddress"),
    (Column::Set, "set setname consolename"),
    (
        Column::Set,
        "expansion erweiterung extension espansione uitbreiding",
    ),
    (Column::Set, "series serie coleccion brand"),
    (Column::Number, "number cardnumber no"),
    (
        Column::Number,
        "cardno collectornumber num nr nummer kartennummer numero kaartnummer",
    ),
    (Column::Year, "year jahr annee ano anno jaar"),
    (Column::Game, "category game productline franchise"),
    (
        Column::Language,
        "language lang sprache langue idioma lingua taal",
    ),
    (Column::Edition, "edition auflage edicion edizione editie"),
    (Column::Finish, "finish printing variance"),
    (
        Column::Variety,
        "variety variant variation variante parallel",
    ),
    (
        Column::Grader,
        "grader gradingcompany gradeissuer gradingservice gradedby bewerter",
    ),
    (Column::Grade, "grade mingrade minimumgrade includestring"),
    (
        Column::Grade,
        "grading note mindestnote bewertung nota grado voto cijfer",
    ),
    (
        Column::Condition,
        "condition cardcondition zustand etat estado condizione conditie",
    ),
    (
        Column::Limit,
        "maxprice max limit targetprice target maximumprice pricelimit budget maxpreis \
         hochstpreis maximalpreis preislimit zielpreis prixmax prixmaximum prixmaximal \
         preciomax preciomaximo prezzomax prezzomassimo maxprijs maximumprijs maximaleprijs limite",
    ),
    (Column::PriceEach, "priceeach unitprice"),
    (Column::Price, "price preis prix precio prezzo prijs"),
    (Column::OwnValue, "priceoverride myvalue"),
    (
        Column::Estimate,
        "marketprice tcgmarketprice psaestimate looseprice marketvalue value worth wert \
         currentvalue estimatedvalue estimate marktwert valeur valor valore waarde",
    ),
    (Column::EstimateInCents, "priceinpennies"),
    (Column::AutographGrade, "autographgrade"),
    (Column::MaxPct, "maxpct maxpricetoinsuredpct"),
    (Column::Currency, "currency wahrung devise moneda valuta"),
    (Column::Quantity, "quantity"),
];

/// The columns that a limit may come from. The first group that the file has is used, and in it,
/// the first cell that a row fills. In the user's own sheet, a worth also bounds a `Price`.
const LIMIT_GROUPS: [&[Column]; 4] = [
    &[Column::Limit],
    &[Column::PriceEach],
    &[Column::Price],
    &[Column::OwnValue, Column::Estimate, Column::EstimateInCents],
];

/// A second such column is reported as unused, where any other is refused.
const FIRST_WILL_DO: [Column; 5] = [
    Column::Game,
    Column::Finish,
    Column::Variety,
    Column::Condition,
    Column::Estimate,
];

/// Who wrote the file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    User,
    Collectr,
    Psa,
    TcgPlayer,
    PriceCharting,
}

impl Source {
    pub fn is_export(self) -> bool {
        self != Self::User
    }

    /// By a heading that only one app writes.
    fn of(header: &[String]) -> Self {
        for heading in header {
            match heading_key(heading).as_str() {
                "portfolioname" | "priceoverride" | "averagecostpaid" => return Self::Collectr,
                "psaestimate" | "gradeissuer" => return Self::Psa,
                "simplename" | "tcgplayerid" | "tcgmarketprice" => return Self::TcgPlayer,
                "consolename" => return Self::PriceCharting,
                _ => {}
            }
        }
        Self::User
    }
}

pub struct Columns {
    pub source: Source,
    /// Each column that is used, and its place in a row.
    places: Vec<(Column, usize)>,
    /// Those that a row's limit may come from, in order.
    pub limits: Vec<Column>,
}

impl Columns {
    pub fn new(header: &[String]) -> Result<Self, WatchlistError> {
        let keys = keys_of(header);
        let mut columns = Self {
            source: Source::of(header),
            places: Vec::new(),
            limits: Vec::new(),
        };
        for (column, headings) in HEADINGS {
            if columns.place(column).is_some() {
                continue;
            }
            let mut places = (0..keys.len()).filter(|&place| is_among(&keys[place], headings));
            let Some(place) = places.next() else {
                continue;
            };
            if let Some(second) = places.next()
                && !FIRST_WILL_DO.contains(&column)
            {
                let first = header[place].clone();
                let second = header[second].clone();
                return Err(WatchlistError::RepeatedColumn(first, second));
            }
            columns.places.push((column, place));
        }
        columns.choose_limits();
        Ok(columns)
    }

    pub fn place(&self, column: Column) -> Option<usize> {
        let (_, place) = self.places.iter().find(|(known, _)| *known == column)?;
        Some(*place)
    }

    /// Whether a row's amount is for all of its copies together.
    pub fn prices_whole_quantity(&self) -> bool {
        self.source == Source::TcgPlayer && self.limits == [Column::Price]
    }

    pub fn unused_headings(&self, header: &[String]) -> Vec<String> {
        let mut unused = Vec::new();
        for (place, heading) in header.iter().enumerate() {
            let is_used = self.places.iter().any(|(_, used)| *used == place);
            if !is_used && !heading.is_empty() {
                unused.push(text::printable(heading));
            }
        }
        unused
    }

    /// Also forgets the columns that this choice leaves with no use.
    fn choose_limits(&mut self) {
        for group in LIMIT_GROUPS {
            if self.limits.is_empty() {
                let present = group.iter().filter(|column| self.place(**column).is_some());
                self.limits = present.copied().collect();
            } else if self.limits == [Column::Price] && self.source == Source::User {
                let present = group.iter().filter(|column| self.place(**column).is_some());
                let worths: Vec<_> = present.copied().collect();
                self.limits.extend(worths);
            } else {
                self.places.retain(|(column, _)| !group.contains(column));
            }
        }
        if !self.prices_whole_quantity() {
            self.places
                .retain(|(column, _)| *column != Column::Quantity);
        }
    }
}

pub fn column_of(heading: &str) -> Option<Column> {
    let key = heading_key(heading);
    let (column, _) = HEADINGS.iter().find(|(_, names)| is_among(&key, names))?;
    Some(*column)
}

fn is_among(key: &str, headings: &str) -> bool {
    headings.split(' ').any(|heading| heading == key)
}

/// Each heading's key, which is empty if the rest of the header shows that it means something else.
fn keys_of(header: &[String]) -> Vec<String> {
    let mut keys: Vec<String> = header.iter().map(|heading| heading_key(heading)).collect();
    let is_foreign = has_foreign_heading(&keys);
    for (place, key) in keys.iter_mut().enumerate() {
        let numbers_rows = place == 0 && header[place] == "#";
        let is_remark = key == "note" && !is_foreign;
        if numbers_rows || is_remark {
            key.clear();
        }
    }
    keys
}

/// Whether the card or its price is headed in German or French, where a grade is a `Note`.
fn has_foreign_heading(keys: &[String]) -> bool {
    keys.iter().any(|key| {
        is_among(key, "karte kartenname carte nom") || key.contains("preis") || key.contains("prix")
    })
}

/// A heading without case, punctuation, currency or date: `Market Price (As of 2026-11-02)` is
/// `marketprice`.
fn heading_key(heading: &str) -> String {
    let folded = text::fold(heading)
        .replace('#', " number")
        .replace("n°", "no")
        .replace('%', " pct");
    let undated = folded.split("as of").next().unwrap_or_default();
    let mut words: Vec<&str> = undated.split(|c: char| !c.is_alphanumeric()).collect();
    words.retain(|word| !word.is_empty() && !amount::is_currency_word(word));
    // What is left of `Price in USD`.
    if matches!(words.last(), Some(&("in" | "en"))) {
        words.pop();
    }
    let key = words.concat();
    key.trim_end_matches("usdc").trim_end_matches("usd").into()
}
