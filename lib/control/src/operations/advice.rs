//! What an agent asks before and after it proposes a trade. Nothing here changes anything.

use std::time::Duration;

use engine::Situation;
use market::{
    Intent, Operation, Origin, Trade, Usdc,
    time::{self, Rfc3339, Timestamp},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use signer::Mandate;
use trader::{Caps, Mode, advice};
use venues::grailswap::KeyLimits;

use super::trading::TradeTerms;
use crate::{Control, ControlError, Result, views::ListingView};

const DEFAULT_MANDATE_DAYS: u16 = 7;
const RETRY_RULES: &str = "Never repeat a trade yourself. Ask next_action about its id, and \
                           propose another only if that says a retry is safe.";
const ROUTE: &[&str] = &[
    "propose_trade",
    "a person approves",
    "the guards run again",
    "GrailSwap builds",
    "the signer checks and signs",
    "GrailSwap submits",
];

#[derive(Serialize, JsonSchema)]
pub struct WalletGuard {
    /// Whether the signer is answering, or why it would sign nothing.
    pub signer: String,
    pub mandate: Option<Mandate>,
    /// What the mandate's daily cap still allows.
    pub left_today_usdc: Option<Usdc>,
    /// GrailSwap's own caps on the key.
    pub grailswap: Option<KeyLimits>,
}

#[derive(Serialize, JsonSchema)]
pub struct PreparedAction {
    /// The steps that the trade would go through.
    pub route: &'static [&'static str],
    pub facts: TradeFacts,
    /// What would stop the trade now. Empty if nothing would.
    pub obstacles: Vec<String>,
    /// Always true: a person must approve an agent's trade.
    pub needs_person: bool,
    /// Whether it is above the mandate's threshold, so that the signer's admin must approve too.
    pub needs_signer_admin: bool,
    /// When a trade may be tried again.
    pub retry: &'static str,
    /// Whether a signer is set up.
    pub signer: &'static str,
}

#[derive(Serialize, JsonSchema)]
pub struct TradeFacts {
    #[serde(flatten)]
    pub listing: ListingView,
    #[schemars(with = "Option<Rfc3339>")]
    pub insured_value_checked_at: Option<Timestamp>,
    /// Each transaction that would be signed.
    pub legs: Vec<Intent>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MandateTerms {
    pub max_trade_usdc: Usdc,
    pub max_daily_usdc: Usdc,
    /// Trades above it need the signer's admin. The default is every trade.
    pub confirm_above_usdc: Option<Usdc>,
    /// Whether it may also sell into bids.
    pub may_sell: Option<bool>,
    /// From 1 to 365. The default is 7.
    pub days: Option<u16>,
}

#[derive(Serialize, JsonSchema)]
pub struct MandateDraft {
    /// The text of a mandate file.
    pub mandate_toml: String,
    pub authorises: &'static str,
    /// Whether a signer is set up.
    pub signer: &'static str,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NextActionQuery {
    /// A trade's id. Or give `error_code`.
    pub trade: Option<String>,
    /// One of GrailSwap's, or of this server's.
    pub error_code: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct NextAction {
    pub retry_is_safe: bool,
    pub what_to_do: &'static str,
    /// The trade as it stands, if the question was about one.
    pub trade: Option<Trade>,
    /// Whether a signer is set up.
    pub signer: &'static str,
}

impl Control {
    /// Tells an agent whether anything could be spent at all.
    pub fn signer_note(&self) -> &'static str {
        if self.trading_mode() == Mode::Paper {
            "No signer is set up: the mode is paper, and nothing can be spent."
        } else {
            "A signer is set up: see wallet_guard."
        }
    }

    /// Goes by what the trader has lately heard from the signer and from GrailSwap.
    pub async fn wallet_guard(&self) -> Result<WalletGuard> {
        let caps = Caps::stored(&self.store).await?;
        let without_mandate = |why: &str| WalletGuard {
            signer: why.to_owned(),
            mandate: None,
            left_today_usdc: None,
            grailswap: caps.grailswap,
        };
        if self.trading_mode() == Mode::Paper {
            return Ok(without_mandate(self.signer_note()));
        }
        let Some(status) = &caps.signer else {
            return Ok(without_mandate(
                "The signer is not answering, or no trader is running.",
            ));
        };
        match &status.mandate {
            Ok(mandate) => Ok(WalletGuard {
                signer: "The signer is answering.".into(),
                mandate: Some(mandate.clone()),
                left_today_usdc: Some(mandate.max_daily_usdc.saturating_sub(status.used_usdc)),
                grailswap: caps.grailswap,
            }),
            Err(why) => Ok(without_mandate(why)),
        }
    }

    /// Says whether a trade would pass, without opening it.
    pub async fn prepare_action(&self, terms: TradeTerms) -> Result<PreparedAction> {
        let trade = self.trades.draft(terms.into(), Origin::Agent).await?;
        let assessment = self.trades.assess(&trade).await?;
        let mut obstacles = assessment.obstacles;
        // The guards let a trade wait for its signer, but an agent should know that it would.
        let wallet = self.wallet_guard().await?;
        if wallet.mandate.is_none() {
            obstacles.push(wallet.signer);
        }

        let mint = trade.intent.mint;
        let state = self.known_card(mint).await?;
        let context = self.context().await?;
        let situation = Situation {
            mint,
            state: &state,
            context: &context,
            now: Timestamp::now(),
        };
        let facts = TradeFacts {
            listing: ListingView::of(situation),
            insured_value_checked_at: state.card.checked_at,
            legs: trade.intents().collect(),
        };
        Ok(PreparedAction {
            route: ROUTE,
            facts,
            obstacles,
            needs_person: true,
            needs_signer_admin: assessment.needs_signer_admin,
            retry: RETRY_RULES,
            signer: self.signer_note(),
        })
    }

    pub fn prepare_mandate(&self, terms: MandateTerms) -> Result<MandateDraft> {
        let days = terms.days.unwrap_or(DEFAULT_MANDATE_DAYS);
        if !(1..=365).contains(&days) || terms.max_trade_usdc > terms.max_daily_usdc {
            return Err(ControlError::invalid(
                "`days` runs from 1 to 365, and the cap on a trade is at most the daily one",
            ));
        }
        let expires_at = time::after(Timestamp::now(), Duration::from_hours(24 * u64::from(days)));
        let mut mandate = Mandate::starter(terms.max_trade_usdc, terms.max_daily_usdc, expires_at);
        mandate.confirm_above_usdc = terms.confirm_above_usdc.unwrap_or_default();
        if terms.may_sell == Some(true) {
            mandate
                .actions
                .extend([Operation::AcceptBid, Operation::Unlist]);
        }
        Ok(MandateDraft {
            mandate_toml: toml::to_string(&mandate).map_err(ControlError::unavailable)?,
            authorises: "Nothing, until a person saves it as the signer's mandate file.",
            signer: self.signer_note(),
        })
    }

    pub async fn next_action(&self, query: NextActionQuery) -> Result<NextAction> {
        match (query.trade, query.error_code) {
            (Some(id), None) => Ok(self.after_trade(self.find_trade(&id).await?)),
            (None, Some(code)) => Ok(self.after_error(&code)),
            _ => Err(ControlError::invalid(
                "give one of `trade` and `error_code`",
            )),
        }
    }

    fn after_trade(&self, trade: Trade) -> NextAction {
        let (retry_is_safe, what_to_do) = advice::for_state(trade.state);
        NextAction {
            retry_is_safe,
            what_to_do,
            trade: Some(trade),
            signer: self.signer_note(),
        }
    }

    fn after_error(&self, code: &str) -> NextAction {
        let mut next = NextAction {
            retry_is_safe: false,
            what_to_do: "The same request will fail again. Its message says why.",
            trade: None,
            signer: self.signer_note(),
        };
        let is_our_own = matches!(code, "refused" | "invalid_input" | "not_found");
        if !is_our_own {
            let known = advice::for_code(code);
            next.retry_is_safe = known.class == advice::Class::Retry;
            next.what_to_do = known.what_to_do;
        }
        next
    }
}
