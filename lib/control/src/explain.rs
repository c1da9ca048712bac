//! Says why each rule does or does not match a card.

use std::{collections::HashMap, path::Path};

use cards::{PrintingView, Slab};
use engine::{RuleSet, Situation, Verdict};
use market::{Address, AlertKind, Card, CardState, time::Timestamp};

use crate::{
    ControlError, Setup,
    snapshot::{CardReport, MarketSnapshot, look_up_card, read_page},
};

pub struct Explanation {
    pub state: CardState,
    /// What the card was read as.
    pub printing: PrintingView,
    /// One for each rule that is about cards, in the order in which they were written.
    pub verdicts: Vec<Verdict>,
}

/// The cards with which a `trade_match` rule compares the one in question.
#[derive(Default)]
struct OtherCards {
    book: Vec<(Address, CardState)>,
    /// The cards that rules name as targets, which need not be in the book.
    targets: HashMap<Address, Card>,
}

/// Takes the card from a saved page. `note` hears of each card that is skipped.
pub fn in_page(
    path: &Path,
    mint: Address,
    rules: &RuleSet,
    wallets: &[Address],
    note: impl Fn(String),
) -> Result<Explanation, ControlError> {
    let batch = read_page(path, note)?;
    let row = batch.observations.iter().find(|seen| seen.mint == mint);
    let Some(facts) = row.and_then(|seen| seen.card.clone()) else {
        return Err(ControlError::not_found(format!(
            "there is no card {mint} in that page"
        )));
    };
    let mut snapshot = MarketSnapshot::new(wallets);
    snapshot.take_in(batch);

    let state = match snapshot.card(mint) {
        Some(state) => state.clone(),
        None => CardState::unlisted(facts),
    };
    let card = CardReport {
        mint,
        state,
        context: snapshot.context(),
    };
    let others = OtherCards {
        book: snapshot
            .cards()
            .map(|(mint, state)| (mint, state.clone()))
            .collect(),
        targets: HashMap::new(),
    };
    Ok(judge(card, &others, rules))
}

/// Takes the card from the stored book, since that is what explains a run's alerts. One that is
/// not there is looked up.
pub async fn on_market(
    setup: &Setup,
    mint: Address,
    rules: &RuleSet,
    note: impl Fn(String),
) -> Result<Explanation, ControlError> {
    let mut stored = None;
    let mut others = OtherCards::default();
    if let Some(store) = setup.existing_store().await? {
        if let Some(state) = store.known_card(mint).await?
            && !state.is_empty()
        {
            let context = setup.stored_context(&store).await?;
            stored = Some(CardReport {
                mint,
                state,
                context,
            });
        }
        if rules.has(AlertKind::TradeMatch) {
            others.book = store.cards_on_market().await?;
            others.targets = store.cards(&rules.target_mints()).await?;
        }
    }
    let card = match stored {
        Some(card) => card,
        None => look_up_card(setup, mint, note).await?,
    };
    Ok(judge(card, &others, rules))
}

fn judge(mut card: CardReport, others: &OtherCards, rules: &RuleSet) -> Explanation {
    let now = Timestamp::now();

    // The stored bands are those of the rules in force, which need not be these.
    let mut book = vec![card.situation(now)];
    for (mint, state) in &others.book {
        if *mint != card.mint {
            book.push(Situation {
                mint: *mint,
                state,
                context: &card.context,
                now,
            });
        }
    }
    card.context.bands = engine::draw_bands(rules, &book, &others.targets);

    let mut verdicts = Vec::new();
    for rule in rules.rules() {
        if rule.kind() != AlertKind::Proposal {
            verdicts.push(card.situation(now).judge(rule));
        }
    }
    Explanation {
        printing: Slab::of(&card.state.card).printing.view(),
        state: card.state,
        verdicts,
    }
}
