//! The rows of `GET /marketplace`.

use compact_str::CompactString;
use market::{Address, Ask, Card, Discard, Grade, Language, Population, UNGRADED, time::Timestamp};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{PayloadError, loose, loose::Loose};

/// In bytes.
const LONGEST_CERTIFICATE: usize = 64;

/// Rows stay raw here, so that one bad row does not spoil its page.
#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    expecting = "a /marketplace page, with its cards in `filterNFtCard`"
)]
pub struct PageBody {
    #[serde(rename = "filterNFtCard")]
    pub rows: Vec<Box<RawValue>>,
    #[serde(default, deserialize_with = "loose::parsed")]
    pub next_cursor: Option<String>,
    /// How many rows the whole query has.
    #[serde(default, deserialize_with = "loose::parsed")]
    pub find_total: Option<usize>,
}

#[derive(Debug)]
pub struct Row {
    pub mint: Address,
    pub card: Card,
    pub owner: Option<Address>,
    /// The card's listing, if it has one: an ask in USDC on CC, or why it is not.
    pub ask: Option<Result<Ask, Discard>>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    rename_all = "camelCase",
    bound(deserialize = "'de: 'a"),
    expecting = "a card object"
)]
struct Wire<'a> {
    nft_address: Loose<'a>,
    blockchain: Loose<'a>,
    item_name: Loose<'a>,
    category: Loose<'a>,
    year: Loose<'a>,
    set: Loose<'a>,
    serial: Loose<'a>,
    grading_company: Loose<'a>,
    grade: Loose<'a>,
    grade_num: Loose<'a>,
    insured_value: Loose<'a>,
    language: Loose<'a>,
    #[serde(deserialize_with = "loose::or_default")]
    autographed: Option<bool>,
    #[serde(rename = "gradingID", deserialize_with = "loose::or_default")]
    certificate: Loose<'a>,
    #[serde(deserialize_with = "loose::or_default")]
    vault: Loose<'a>,
    /// Only the reply about one card has this and `population`.
    #[serde(deserialize_with = "loose::or_default")]
    parallel: Loose<'a>,
    #[serde(deserialize_with = "loose::object")]
    population: Option<WirePopulation<'a>>,
    front_image: Loose<'a>,
    #[serde(borrow)]
    images: Option<&'a RawValue>,
    listed_at: Loose<'a>,
    #[serde(deserialize_with = "loose::object")]
    owner: Option<Owner<'a>>,
    listing: Option<Listing<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Owner<'a> {
    id: Loose<'a>,
    wallet: Loose<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Listing<'a> {
    price: Loose<'a>,
    currency: Loose<'a>,
    marketplace: Loose<'a>,
    /// A CC user, not a wallet.
    seller_id: Loose<'a>,
    updated_at: Loose<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct WirePopulation<'a> {
    grade_population: Loose<'a>,
    population_higher: Loose<'a>,
    total_population: Loose<'a>,
}

impl Wire<'_> {
    fn owner(&self) -> Option<Address> {
        self.owner.as_ref()?.wallet.parse()
    }
}

/// Returns nothing for a card that is not on Solana, or not minted yet and not listed.
pub fn decode_row(json: &str, as_of: Timestamp) -> Result<Option<Row>, PayloadError> {
    let row: Wire<'_> = serde_json::from_str(json)?;
    let elsewhere = row.blockchain.text().is_some() && !row.blockchain.is("solana");
    if elsewhere || (row.nft_address.text().is_none() && row.listing.is_none()) {
        return Ok(None);
    }
    let mint = row.nft_address.required_address("nftAddress")?;
    let mut ask = None;
    if let Some(listing) = &row.listing {
        ask = match discard_reason(&row, listing) {
            Some(reason) => Some(Err(reason)),
            None => Some(Ok(read_ask(&row, listing)?)),
        };
    }
    Ok(Some(Row {
        mint,
        card: card(&row, as_of),
        owner: row.owner(),
        ask,
    }))
}

fn card(row: &Wire<'_>, as_of: Timestamp) -> Card {
    let grade = grade(row);
    let mut grader = row.grading_company.fact();
    // A row is the card's whole record, so with no grader and no grade it is known to be ungraded.
    if grader.is_none() && grade.is_none() {
        grader = Some(UNGRADED.into());
    }
    Card {
        name: row.item_name.fact(),
        set: row.set.fact(),
        franchise: row.category.fact(),
        grader,
        grade,
        year: row.year.parse().filter(|year| *year != 0),
        number: row.serial.fact(),
        language: row.language.text().and_then(Language::named_in),
        parallel: row.parallel.fact(),
        autographed: row.autographed,
        certificate: certificate(row),
        population: population(row),
        vault: row.vault.fact(),
        insured_usdc: row.insured_value.usdc(),
        owner: row.owner(),
        market_usdc: None,
        comps: None,
        image: picture(row),
        checked_at: Some(as_of),
    }
}

/// `gradeNum` is null on some graded cards, so it only stands in for a label that has no number.
fn grade(row: &Wire<'_>) -> Option<CompactString> {
    let label = row.grade.fact();
    let has_number = row.grade.text().and_then(Grade::from_label).is_some();
    if has_number || row.grade.is("authentic") {
        return label;
    }
    let number = row
        .grade_num
        .parse::<Grade>()
        .map(|number| number.to_string());
    let Some(number) = number.filter(|number| number != "0") else {
        return label;
    };
    match label {
        Some(label) => Some(format!("{label} {number}").into()),
        None => Some(number.into()),
    }
}

/// One that is too long is dropped, since its start may be another slab's number. So is a
/// placeholder such as `N/A` or `0`.
fn certificate(row: &Wire<'_>) -> Option<CompactString> {
    let number = row.certificate.fact()?;
    let is_placeholder = !number.contains(|character: char| matches!(character, '1'..='9'));
    if is_placeholder || number.len() > LONGEST_CERTIFICATE {
        return None;
    }
    Some(number)
}

fn population(row: &Wire<'_>) -> Option<Population> {
    let counts = row.population.as_ref()?;
    let population = Population {
        same_grade: counts.grade_population.parse(),
        higher: counts.population_higher.parse(),
        total: counts.total_population.parse(),
    };
    // An empty report must not replace the counts that are known.
    if population == Population::default() {
        return None;
    }
    Some(population)
}

/// The small picture where there is one. Other readers of this API use both keys, and neither is
/// documented.
fn picture(row: &Wire<'_>) -> Option<Box<str>> {
    let images: serde_json::Value = row
        .images
        .and_then(|images| images.get().parse().ok())
        .unwrap_or_default();
    let address = images["frontS"].as_str().or(row.front_image.text())?;
    let url: url::Url = address.parse().ok()?;
    if url.scheme() != "https" || url.as_str().len() > 300 {
        return None;
    }
    Some(url.as_str().into())
}

/// Why a listing is not the owner's ask in USDC on CC, if it is not.
fn discard_reason(row: &Wire<'_>, listing: &Listing<'_>) -> Option<Discard> {
    if !listing.marketplace.is("CC") {
        return Some(Discard::OtherMarketplace);
    }
    if !listing.currency.is("USDC") {
        return Some(Discard::OtherCurrency);
    }
    if let Some(owner) = &row.owner
        && let Some(owner_id) = owner.id.text()
        && let Some(seller_id) = listing.seller_id.text()
        && owner_id != seller_id
    {
        return Some(Discard::SellerNotOwner);
    }
    None
}

fn read_ask(row: &Wire<'_>, listing: &Listing<'_>) -> Result<Ask, PayloadError> {
    Ok(Ask {
        seller: row.owner(),
        price: listing.price.required_price("listing.price")?,
        priced_at: listing
            .updated_at
            .timestamp()
            .or_else(|| row.listed_at.timestamp()),
        ..Ask::default()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn row(edit: impl FnOnce(&mut Value)) -> Row {
        let mut row = json!({
            "nftAddress": Address([1; 32]),
            "itemName": "2020 #7 Eevee PSA 10",
            "gradingCompany": "PSA",
            "grade": "GEM-MT 10",
            "gradeNum": null,
            "insuredValue": "30",
            "owner": {"id": "u1", "wallet": Address([2; 32])},
            "listing": {"price": 19.99, "currency": "USDC", "marketplace": "CC", "sellerId": "u1"},
        });
        edit(&mut row);
        decode_row(&row.to_string(), Timestamp::UNIX_EPOCH)
            .unwrap()
            .unwrap()
    }

    #[test]
    fn the_seller_is_the_owners_wallet() {
        let ask = row(|_| {}).ask.unwrap().unwrap();
        assert_eq!(ask.seller, Some(Address([2; 32])));
        assert_eq!(ask.price.micro(), 19_990_000);
    }

    #[test]
    fn a_minor_field_of_any_shape_leaves_the_page_and_the_row_readable() {
        for odd in [
            json!(null),
            json!("3"),
            json!(3),
            json!(-1.5),
            json!(true),
            json!([1]),
            json!({"a": 1}),
        ] {
            let page =
                json!({"filterNFtCard": [{}], "findTotal": odd, "nextCursor": odd, "total": odd});
            let page: PageBody = serde_json::from_str(&page.to_string()).unwrap();
            assert_eq!(page.rows.len(), 1);
            assert_eq!(
                page.find_total,
                (odd == json!(3) || odd == json!("3")).then_some(3)
            );
            for key in [
                "owner",
                "images",
                "year",
                "listedAt",
                "offers",
                "language",
                "parallel",
                "autographed",
                "gradingID",
                "population",
                "vault",
            ] {
                assert!(
                    row(|row| row[key] = odd.clone()).ask.unwrap().is_ok(),
                    "{key} as {odd}"
                );
            }
        }
    }

    #[test]
    fn a_certificate_is_kept_whole_or_not_at_all() {
        let certificate = |given: Value| row(|row| row["gradingID"] = given).card.certificate;
        assert_eq!(certificate(json!(" 0012 ")).as_deref(), Some("0012"));
        assert_eq!(certificate(json!(12)).as_deref(), Some("12"));
        for odd in ["", "N/A", "000", &"1".repeat(65)] {
            assert_eq!(certificate(json!(odd)), None, "{odd}");
        }
    }

    #[test]
    fn a_population_keeps_the_counts_that_can_be_read() {
        let population = |given: Value| row(|row| row["population"] = given).card.population;
        let given = json!({"gradePopulation": "12", "populationHigher": -1, "totalPopulation": 90});
        let expected = Population {
            same_grade: Some(12),
            higher: None,
            total: Some(90),
        };
        assert_eq!(population(given), Some(expected));
        assert_eq!(population(json!({"gradePopulation": null})), None);
    }

    #[test]
    fn a_minor_value_that_json_cannot_decode_leaves_the_row_readable() {
        let mint = Address([1; 32]);
        let json = format!(r#"{{"nftAddress": "{mint}", "vault": "\ud800", "gradingID": 1e999}}"#);
        let row = decode_row(&json, Timestamp::UNIX_EPOCH).unwrap().unwrap();
        assert_eq!(row.card.vault, None);
    }

    #[test]
    fn only_the_owners_usdc_asks_on_cc_are_asks() {
        let cases = [
            ("currency", json!("SOL"), Discard::OtherCurrency),
            ("currency", json!(null), Discard::OtherCurrency),
            ("marketplace", json!("ME"), Discard::OtherMarketplace),
            ("sellerId", json!("u2"), Discard::SellerNotOwner),
        ];
        for (key, value, reason) in cases {
            assert_eq!(
                row(|row| row["listing"][key] = value).ask,
                Some(Err(reason))
            );
        }
    }

    #[test]
    fn ungraded_goods_have_no_value() {
        assert!(row(|_| {}).card.value().is_some());
        let ungraded = row(|row| {
            row["gradingCompany"] = json!("");
            row["grade"] = json!(null);
        });
        assert_eq!(ungraded.card.value(), None);
    }

    #[test]
    fn the_grade_number_stands_in_for_a_bare_label() {
        let grade = |label, number| {
            let edited = row(|row| {
                row["grade"] = label;
                row["gradeNum"] = number;
            });
            edited.card.grade_number()
        };
        assert_eq!(grade(json!("MINT"), json!(9)), "9".parse().ok());
        assert_eq!(grade(json!("AUTHENTIC"), json!(1)), None);
    }
}
