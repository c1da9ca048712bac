//! The limits that the signer and GrailSwap hold, and how much of them is used.

use std::time::Duration;

use market::{
    Intent, Operation, Usdc,
    time::{self, Timestamp},
};
use serde::Serialize;
use store::{LimitHolder, Store, StoreError};
use venues::grailswap::KeyLimits;

const SIGNER_BELIEVED_FOR: Duration = Duration::from_secs(15);

/// What the trader last heard from the signer and from GrailSwap, for processes that can ask
/// neither.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Caps {
    pub signer: Option<signer::Status>,
    pub grailswap: Option<KeyLimits>,
}

impl Caps {
    /// It has the signer's word only if that is recent.
    pub async fn stored(store: &Store) -> Result<Self, StoreError> {
        let signer = store
            .trading_limits::<signer::Status>(LimitHolder::Signer)
            .await?;
        let grailswap = store
            .trading_limits::<KeyLimits>(LimitHolder::GrailSwap)
            .await?;
        let now = Timestamp::now();
        let recent = signer.filter(|said| time::between(said.at, now) < SIGNER_BELIEVED_FOR);
        Ok(Self {
            signer: recent.map(|said| said.report),
            grailswap: grailswap.map(|said| said.report),
        })
    }

    /// Why the signer or GrailSwap would refuse the legs of one trade. `cost` is what we paid for
    /// its card.
    pub fn obstacles(&self, intents: &[Intent], cost: Option<Usdc>, now: Timestamp) -> Vec<String> {
        let mut obstacles = Vec::new();
        if let Some(status) = &self.signer
            && let Ok(mandate) = &status.mandate
        {
            let used = (status.used_usdc, status.used_trades);
            if let Err(refusal) = mandate.allows(intents, used, |_| cost, now) {
                obstacles.push(format!("the mandate does not cover it: {refusal}"));
            }
        }
        if let Some(limits) = &self.grailswap
            && let Some(obstacle) = grailswap_obstacle(limits, intents)
        {
            obstacles.push(obstacle);
        }
        obstacles
    }

    /// What will be left once these have been made.
    pub(crate) fn after(&self, intents: &[Intent]) -> Self {
        let mut caps = self.clone();
        for intent in intents {
            if let Some(status) = &mut caps.signer {
                status.used_usdc = status.used_usdc.saturating_add(intent.price_usdc);
                status.used_trades = status.used_trades.saturating_add(1);
            }
            if let Some(limits) = &mut caps.grailswap {
                limits.used_usdc = limits.used_usdc.saturating_add(intent.price_usdc);
                limits.remaining_usdc = limits.remaining_usdc.saturating_sub(intent.price_usdc);
            }
        }
        caps
    }

    pub(crate) fn needs_signer_admin(&self, intent: &Intent) -> bool {
        let mandate = self
            .signer
            .as_ref()
            .and_then(|status| status.mandate.as_ref().ok());
        mandate.is_some_and(|mandate| intent.price_usdc > mandate.confirm_above_usdc)
    }
}

fn grailswap_obstacle(limits: &KeyLimits, intents: &[Intent]) -> Option<String> {
    let needed: Usdc = intents.iter().map(|intent| intent.price_usdc).sum();
    let each_fits = intents
        .iter()
        .all(|intent| intent.price_usdc <= limits.per_trade_usdc);
    if each_fits && needed <= limits.remaining_usdc {
        return None;
    }
    let is_flip = matches!(intents, [first, _] if first.operation == Operation::Buy);
    if is_flip {
        return Some(format!(
            "GrailSwap's caps do not cover both legs, which count ${needed}"
        ));
    }
    Some("GrailSwap's caps do not cover it".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{buy, key_limits, later, now, sale, signer_status, usdc};

    fn signer_after(used: &str) -> Caps {
        Caps {
            signer: Some(signer_status(used)),
            grailswap: None,
        }
    }

    fn refusal(caps: &Caps, intents: &[Intent]) -> String {
        caps.obstacles(intents, None, now()).concat()
    }

    #[test]
    fn caps_that_are_not_known_stop_nothing() {
        assert_eq!(refusal(&Caps::default(), &[buy("1000000")]), "");
    }

    #[test]
    fn the_mandate_holds_for_a_trade_for_a_day_and_until_it_expires() {
        let unused = signer_after("0");
        assert_eq!(refusal(&unused, &[buy("100")]), "");
        assert!(refusal(&unused, &[buy("100.000001")]).contains("a trade"));
        assert_eq!(refusal(&signer_after("200"), &[buy("100")]), "");
        assert!(refusal(&signer_after("200.000001"), &[buy("100")]).contains("24 hours"));
        assert!(unused.obstacles(&[buy("1")], None, later(3_599)).is_empty());
        assert!(unused.obstacles(&[buy("1")], None, later(3_600))[0].contains("expired"));
    }

    #[test]
    fn the_mandate_judges_a_sale_by_the_cards_cost() {
        let caps = signer_after("0");
        let obstacles = |cost| caps.obstacles(&[sale("100")], Some(usdc(cost)), now());
        assert!(obstacles("98").is_empty());
        assert!(obstacles("98.000001")[0].contains("floor"));
        assert!(refusal(&caps, &[sale("100")]).contains("`sellable`"));
    }

    #[test]
    fn grailswap_counts_each_leg_and_their_sum() {
        let caps = Caps {
            signer: None,
            grailswap: Some(key_limits("90", "160")),
        };
        assert_eq!(refusal(&caps, &[buy("70"), sale("90")]), "");
        assert!(refusal(&caps, &[buy("70.01"), sale("90")]).contains("count $160.01"));
        assert!(refusal(&caps, &[buy("10"), sale("90.01")]).contains("both legs"));
        assert_eq!(
            refusal(&caps, &[buy("90.01")]),
            "GrailSwap's caps do not cover it"
        );
    }

    #[test]
    fn both_holders_are_heard() {
        let caps = Caps {
            grailswap: Some(key_limits("90", "160")),
            ..signer_after("0")
        };
        assert_eq!(caps.obstacles(&[buy("101")], None, now()).len(), 2);
    }
}
