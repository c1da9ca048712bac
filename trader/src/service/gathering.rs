//! Gathers from the store the facts that the guards go by.

use engine::Rule;
use market::{Address, Context, Trade, TradeState, Usdc, time::Timestamp};
use store::{LimitHolder, TradeRecord};

use super::TradeService;
use crate::{
    caps::Caps,
    error::Result,
    facts::{Facts, Occasion},
    guards::{self, Assessment},
    ledger::positions,
    settings::Mode,
};

impl TradeService {
    /// Whether a trade would pass, going by the book and by the caps as they were last reported.
    pub async fn assess(&self, trade: &Trade) -> Result<Assessment> {
        let open = self.store.open_trades().await?;
        let mut facts = self.facts(trade, &open, Occasion::Preview).await?;
        if self.settings.mode != Mode::Paper {
            facts.caps = Caps::stored(&self.store).await?;
        }
        Ok(guards::assess(trade, &facts))
    }

    /// They hold no caps. Stored ones can be stale, so each caller adds those that should count.
    pub(crate) async fn facts(
        &self,
        trade: &Trade,
        open: &[TradeRecord],
        occasion: Occasion,
    ) -> Result<Facts<'_>> {
        let mint = trade.intent.mint;
        let (state, context, cost, halt, rule) = tokio::join!(
            self.store.known_card(mint),
            self.context(),
            self.cost(mint),
            self.halted(),
            self.rule(trade.rule.as_deref()),
        );
        let now = Timestamp::now();
        let mut state = state?.unwrap_or_default();
        state.card.rewind(now);
        let under_way = open
            .iter()
            .filter(|other| other.attempt.cleared && other.trade.id != trade.id)
            .map(|other| other.trade.clone());
        Ok(Facts {
            occasion,
            settings: &self.settings,
            halt: halt?,
            rule: rule?,
            state,
            is_bid_fresh: false,
            context: context?,
            cost: cost?,
            caps: Caps::default(),
            under_way: under_way.collect(),
            now,
        })
    }

    /// The stored context, with every wallet that is known to be the user's.
    pub(super) async fn context(&self) -> Result<Context> {
        let mut context = self.store.context().await?;
        context.wallets.extend(&self.wallets);
        let signer = self
            .store
            .trading_limits::<signer::Status>(LimitHolder::Signer)
            .await?;
        if let Some(said) = signer {
            context.wallets.push(said.report.wallet);
        }
        Ok(context)
    }

    /// What we paid for a card that the ledger holds.
    async fn cost(&self, mint: Address) -> Result<Option<Usdc>> {
        let made = self.store.made_trades(Some(mint)).await?;
        let ledger = match self.settings.mode {
            Mode::Paper => TradeState::Paper,
            Mode::Approve | Mode::Auto => TradeState::Confirmed,
        };
        let position = positions(&made, ledger).positions.pop();
        Ok(position.map(|position| position.cost_usdc))
    }

    /// A rule in force. One that cannot be read counts as gone, so it trades nothing.
    pub(crate) async fn rule(&self, id: Option<&str>) -> Result<Option<Rule>> {
        let Some(id) = id else {
            return Ok(None);
        };
        let text = self.store.rule_text(id).await?;
        Ok(text.and_then(|text| Rule::from_text(&text).ok()))
    }
}
