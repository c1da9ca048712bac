//! What rules are tested against: one card and its ask, in comparing form.

use std::cell::OnceCell;

use compact_str::CompactString;
use market::{Address, Card, Edition, Grade, GradeTier, Language, Listing, Percent, RemovalReason, Usdc, text};

/// Most asks are too dear for any rule, so facts that take work are derived only when a rule asks for them.
pub struct Subject<'a> {
    pub(crate) mint: Address,
    pub(crate) card: &'a Card,
    pub(crate) value: Option<Usdc>,
    pub(crate) price: Option<Usdc>,
    pub(crate) previous_price: Option<Usdc>,
    pub(crate) seller: Option<Address>,
    pub(crate) reason: Option<RemovalReason>,
    derived: Derived,
}

#[derive(Default)]
struct Derived {
    name: OnceCell<Option<String>>,
    set: OnceCell<Option<String>>,
    franchise: OnceCell<Option<CompactString>>,
    grader: OnceCell<Option<CompactString>>,
    number: OnceCell<Option<CompactString>>,
    grade: OnceCell<Option<Grade>>,
    tier: OnceCell<Option<GradeTier>>,
    language: OnceCell<Option<Language>>,
    editions: OnceCell<Vec<Edition>>,
}

impl<'a> Subject<'a> {
    pub fn new(mint: Address, card: &'a Card, price: Option<Usdc>) -> Self {
        let derived = Derived::default();
        Self { mint, card, value: card.value(), price, previous_price: None, seller: None, reason: None, derived }
    }

    /// A removed listing stands at its last price.
    pub fn of_listing(mint: Address, card: &'a Card, listing: &Listing) -> Self {
        Self {
            previous_price: listing.previous_price,
            seller: listing.seller,
            reason: listing.removal.as_ref().map(|removal| removal.reason),
            ..Self::new(mint, card, listing.price)
        }
    }

    pub(crate) fn ratio(&self) -> Option<Percent> {
        self.price?.percent_of(self.value?)
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.derived.name.get_or_init(|| self.card.name.as_deref().map(text::fold)).as_deref()
    }

    pub(crate) fn set(&self) -> Option<&str> {
        self.derived.set.get_or_init(|| self.card.set.as_deref().map(text::fold)).as_deref()
    }

    pub(crate) fn franchise(&self) -> Option<&str> {
        self.derived.franchise.get_or_init(|| self.card.franchise.as_deref().map(text::key)).as_deref()
    }

    pub(crate) fn grader(&self) -> Option<&str> {
        self.derived.grader.get_or_init(|| self.card.grader.as_deref().map(text::key)).as_deref()
    }

    pub(crate) fn number(&self) -> Option<&str> {
        self.derived.number.get_or_init(|| self.card.number()).as_deref()
    }

    pub(crate) fn grade(&self) -> Option<Grade> {
        *self.derived.grade.get_or_init(|| self.card.grade_number())
    }

    pub(crate) fn tier(&self) -> Option<GradeTier> {
        *self.derived.tier.get_or_init(|| self.card.grade_tier())
    }

    pub(crate) fn language(&self) -> Option<Language> {
        *self.derived.language.get_or_init(|| self.card.language())
    }

    pub(crate) fn editions(&self) -> Option<&[Edition]> {
        Some(self.derived.editions.get_or_init(|| self.card.editions()).as_slice()).filter(|found| !found.is_empty())
    }
}
