//! Made-up slabs of real cards, titled and graded the way real slabs are.

mod grades;
mod printings;
mod title;

use rand::{RngExt, rngs::StdRng};
use sha2::{Digest, Sha256};
use solana_pubkey::Pubkey;

use self::{
    grades::{GRADES, Grade, PSA_10},
    printings::Printing,
    title::Wording,
};
use crate::USD;

const PNFT_COLLECTION: Pubkey =
    Pubkey::from_str_const("CCryptWBYktukHDQ2vHGtVcmtjXxYzvw8XNVY64YN2Yf");
const CORE_COLLECTION: Pubkey =
    Pubkey::from_str_const("CCryptUfeFSZ3Fgc9FLeKrhLVAP67FSqi1GuVoj9CRac");

/// A variant's value, as a multiple of the plain card's.
const VARIANT_PREMIUM: f64 = 2.5;
const VAULTS: [&str; 3] = ["OmniVault", "PSA Vault", "PWCC"];
const WRONG_CATEGORIES: [&str; 2] = ["Collectible Card Games", "Non-Sport"];

/// A stable address for a label.
pub fn address(label: &str) -> Pubkey {
    Pubkey::new_from_array(Sha256::digest(label).into())
}

#[derive(Clone, Debug)]
pub struct CardSpec {
    pub name: String,
    /// Empty where the card's record names none.
    pub set: String,
    pub franchise: String,
    pub year: Option<u16>,
    pub number: Option<String>,
    pub parallel: Option<String>,
    pub is_autographed: bool,
    pub grader: Option<String>,
    pub grade: Option<String>,
    pub certificate: Option<String>,
    pub population: Option<Population>,
    pub vault: Option<String>,
    pub insured: Option<u64>,
    pub image: Option<String>,
    pub standard: Standard,
    /// In place of Collector Crypt's own for the standard.
    pub collection: Option<Pubkey>,
    /// Whether the collection's authority has signed for it. Only Token Metadata asks.
    pub is_verified: bool,
}

/// How many cards of a printing its grader has graded.
#[derive(Clone, Copy, Debug)]
pub struct Population {
    pub same_grade: u32,
    pub higher: u32,
    pub total: u32,
}

/// Each has the number that the marketplace gives it.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
pub enum Standard {
    #[strum(serialize = "pnft")]
    Pnft = 0,
    /// It has no account of its own.
    #[strum(serialize = "cnft")]
    Compressed = 1,
    #[strum(serialize = "nft")]
    PlainNft = 2,
    #[strum(serialize = "core")]
    Core = 3,
}

impl Standard {
    pub(crate) fn is_token(self) -> bool {
        matches!(self, Self::Pnft | Self::PlainNft)
    }

    /// The name of this standard's form of an instruction, such as `buy_{}`.
    pub(crate) fn instruction(self, pattern: &str) -> String {
        let name: &str = self.into();
        pattern.replace("{}", name)
    }
}

impl CardSpec {
    /// A PSA 10 insured for so many whole dollars.
    pub fn insured(name: &str, dollars: u64) -> Self {
        Self {
            name: name.into(),
            set: "Base Set".into(),
            franchise: "Pokemon".into(),
            year: None,
            number: None,
            parallel: None,
            is_autographed: false,
            grader: Some("PSA".into()),
            grade: Some("GEM-MT 10".into()),
            certificate: None,
            population: None,
            vault: None,
            insured: Some(dollars * USD),
            image: None,
            standard: Standard::Core,
            collection: None,
            is_verified: true,
        }
    }

    pub fn of(self, standard: Standard) -> Self {
        Self { standard, ..self }
    }

    pub(crate) fn collection(&self) -> Pubkey {
        let usual = if self.standard == Standard::Core {
            CORE_COLLECTION
        } else {
            PNFT_COLLECTION
        };
        self.collection.unwrap_or(usual)
    }

    /// The set as the venues give it.
    pub fn stated_set(&self) -> Option<&str> {
        Some(self.set.as_str()).filter(|set| !set.is_empty())
    }

    /// A seed gives the same market only while the draws keep their order.
    pub fn random(rng: &mut StdRng) -> Self {
        if rng.random_ratio(3, 100) {
            // A placeholder value on ungraded goods, which must never look like a bargain.
            return Self {
                set: String::new(),
                franchise: "Moonbirds".into(),
                grader: None,
                grade: None,
                ..Self::insured("Moonbirds Booster Box", 1000)
            };
        }
        let printing = Printing::random(rng);
        let grade = pick(rng, &GRADES);
        let mut variant = None;
        let mut usual_value = f64::from(printing.dollars) * grade.worth;
        if !printing.variants.is_empty() && rng.random_ratio(1, 3) {
            variant = Some(pick(rng, &printing.variants));
            usual_value *= VARIANT_PREMIUM;
        }
        // As on the real market, the median is near $50.
        let dollars = (log_normal(rng, usual_value, 0.15) as u64).max(5);

        let mut spec = Self::slab(rng, printing, variant, grade, dollars);
        if rng.random_ratio(3, 8) {
            spec.standard = Standard::Pnft;
        }
        if rng.random_ratio(1, 4) {
            spec.set.clear();
        }
        if rng.random_ratio(1, 30) {
            spec.franchise = pick(rng, &WRONG_CATEGORIES).into();
        }
        spec
    }

    /// A plain PSA 10 of the first printing with this name, under a title of its own.
    pub(crate) fn copy_of(rng: &mut StdRng, name: &str, dollars: u64) -> Self {
        Self::slab(rng, Printing::named(name), None, PSA_10, dollars)
    }

    fn slab(
        rng: &mut StdRng,
        printing: &'static Printing,
        variant: Option<&str>,
        grade: Grade,
        dollars: u64,
    ) -> Self {
        let wording = Wording::random(rng, printing);
        let mut population = Population {
            same_grade: rng.random_range(5..3_000),
            higher: 0,
            total: rng.random_range(6_000..20_000),
        };
        if grade.worth < 1.0 {
            population.higher = rng.random_range(1..3_000);
        }
        Self {
            set: wording.set.into(),
            franchise: printing.set.franchise.into(),
            year: Some(wording.year),
            number: Some(wording.number.into()),
            parallel: variant.map(String::from),
            grader: Some(grade.grader.into()),
            grade: Some(grade.label.into()),
            certificate: Some(grade.random_certificate(rng)),
            population: Some(population),
            vault: Some(pick(rng, &VAULTS).into()),
            ..Self::insured(&wording.title(variant, grade), dollars)
        }
    }
}

pub(crate) fn pick<T: Copy>(rng: &mut StdRng, from: &[T]) -> T {
    from[rng.random_range(0..from.len())]
}

pub(crate) fn log_normal(rng: &mut StdRng, median: f64, sigma: f64) -> f64 {
    let roughly_normal = (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
    median * (sigma * roughly_normal).exp()
}
