//! Made-up cards, titled and graded the way real ones are.

use rand::{RngExt, rngs::StdRng};
use sha2::{Digest, Sha256};
use solana_pubkey::Pubkey;

use crate::USD;

const PNFT_COLLECTION: Pubkey =
    Pubkey::from_str_const("CCryptWBYktukHDQ2vHGtVcmtjXxYzvw8XNVY64YN2Yf");
const CORE_COLLECTION: Pubkey =
    Pubkey::from_str_const("CCryptUfeFSZ3Fgc9FLeKrhLVAP67FSqi1GuVoj9CRac");

/// A stable address for a label.
pub fn address(label: &str) -> Pubkey {
    Pubkey::new_from_array(Sha256::digest(label).into())
}

#[derive(Clone, Debug)]
pub struct CardSpec {
    pub name: String,
    pub set: String,
    pub franchise: String,
    pub grader: Option<String>,
    pub grade: Option<String>,
    pub insured: Option<u64>,
    pub image: Option<String>,
    pub standard: Standard,
    /// In place of Collector Crypt's own for the standard.
    pub collection: Option<Pubkey>,
    /// Whether the collection's authority has signed for it. Only Token Metadata asks.
    pub is_verified: bool,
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
            grader: Some("PSA".into()),
            grade: Some("GEM-MT 10".into()),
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

    /// A seed gives the same market only while the draws keep their order.
    pub fn random(rng: &mut StdRng) -> Self {
        match rng.random_range(0..100) {
            ..80 => Self::random_graded(rng, "Pokemon", &POKEMON, &POKEMON_SETS),
            80..97 => Self::random_graded(rng, "One Piece", &PIRATES, &PIRATE_SETS),
            // A placeholder value on ungraded goods, which must never look like a bargain.
            _ => Self {
                franchise: "Moonbirds".into(),
                grader: None,
                grade: None,
                ..Self::insured("Moonbirds Booster Box", 1000)
            },
        }
    }

    fn random_graded(
        rng: &mut StdRng,
        franchise: &str,
        names: &[&str],
        sets: &[(u16, &str)],
    ) -> Self {
        let name = pick(rng, names);
        let (year, set) = pick(rng, sets);
        let Grade {
            grader,
            label,
            in_title,
        } = pick(rng, &GRADES);
        let number = rng.random_range(1..200);
        // As on the real market, the median is near $50 and a tenth are above $300.
        let dollars = (log_normal(rng, 50.0, 1.3) as u64).max(5);
        let standard = if rng.random_ratio(3, 8) {
            Standard::Pnft
        } else {
            Standard::Core
        };
        Self {
            name: format!("{year} #{number} {name} {in_title} {set} {franchise}"),
            set: set.into(),
            franchise: franchise.into(),
            grader: Some(grader.into()),
            grade: Some(label.into()),
            insured: Some(dollars * USD),
            image: None,
            standard,
            collection: None,
            is_verified: true,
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

const POKEMON: [&str; 10] = [
    "Charizard-Holo",
    "Pikachu",
    "Umbreon VMAX",
    "Gengar-Holo",
    "Mewtwo",
    "Mew ex",
    "Lugia-Holo",
    "Eevee",
    "Snorlax",
    "Flabébé",
];
const POKEMON_SETS: [(u16, &str); 6] = [
    (1999, "Base Set 1st Edition"),
    (2000, "Neo Genesis"),
    (2016, "Japanese XY Promo"),
    (2019, "Hidden Fates"),
    (2021, "Evolving Skies"),
    (2023, "Paldea Evolved - English"),
];
const PIRATES: [&str; 4] = ["Monkey D. Luffy", "Roronoa Zoro", "Nami", "Shanks"];
const PIRATE_SETS: [(u16, &str); 2] = [(2022, "Romance Dawn"), (2023, "Japanese Paramount War")];

#[derive(Clone, Copy)]
struct Grade {
    grader: &'static str,
    label: &'static str,
    in_title: &'static str,
}

const GRADES: [Grade; 9] = [
    Grade {
        grader: "PSA",
        label: "GEM-MT 10",
        in_title: "PSA 10",
    },
    Grade {
        grader: "PSA",
        label: "GEM-MT 10",
        in_title: "PSA 10",
    },
    Grade {
        grader: "PSA",
        label: "GEM-2MT 10",
        in_title: "PSA 10",
    },
    Grade {
        grader: "PSA",
        label: "MINT 9",
        in_title: "PSA 9",
    },
    Grade {
        grader: "PSA",
        label: "NM-MT 8",
        in_title: "PSA 8",
    },
    Grade {
        grader: "CGC",
        label: "PRISTINE 10",
        in_title: "CGC 10 Pristine",
    },
    Grade {
        grader: "CGC",
        label: "NM/MINT+ 8.5",
        in_title: "CGC 8.5",
    },
    Grade {
        grader: "Beckett",
        label: "9.5-GEM MINT",
        in_title: "BGS 9.5",
    },
    Grade {
        grader: "Beckett",
        label: "10-Pristine Black Label",
        in_title: "BGS 10",
    },
];
