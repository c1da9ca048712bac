//! The checks between a rule's keys. Each value has been checked alone, as it was read.

use market::{Action, AlertKind, Availability, FEWEST_COMPS, Percent, Usdc};

use super::Rule;

const MAX_ID_CHARS: usize = 100;

/// A key, and what is wrong with it.
type Flaw = (&'static str, String);

fn refuse(key: &'static str, why: &str) -> Result<(), Flaw> {
    Err((key, why.to_owned()))
}

fn check_range<T: PartialOrd>(
    min_key: &'static str,
    min: Option<T>,
    max: Option<T>,
) -> Result<(), Flaw> {
    if let Some(min) = min
        && let Some(max) = max
        && min > max
    {
        return refuse(
            min_key,
            "it is above the maximum, so the rule can never match",
        );
    }
    Ok(())
}

fn check_drop(key: &'static str, drop: Option<Percent>) -> Result<(), Flaw> {
    if drop.is_some_and(|drop| drop > Percent::whole(100)) {
        return refuse(key, "a price cannot drop by more than 100%");
    }
    Ok(())
}

impl Rule {
    /// The first key that makes no sense beside the others, and why.
    pub(crate) fn validate(&self) -> Option<Flaw> {
        self.check().err()
    }

    fn check(&self) -> Result<(), Flaw> {
        if let Some(expression) = &self.when
            && let Some(why) = expression.unmatchable_text()
        {
            return refuse("when", why);
        }
        if self.searches().any(|(_, query)| query.is_empty()) {
            return refuse(
                "card",
                "its words say nothing of which card: add a name or a set",
            );
        }
        self.check_keys_fit_kind()?;
        self.check_action()?;
        if self.min_comps.is_some_and(|least| least < FEWEST_COMPS) {
            return refuse("min_comps", "fewer than 3 sales give no median");
        }
        self.check_id()?;
        self.check_bounds()?;
        self.check_trade_match()
    }

    fn check_keys_fit_kind(&self) -> Result<(), Flaw> {
        let Some((key, kinds)) = self.misplaced_key() else {
            return Ok(());
        };
        let quoted: Vec<_> = kinds
            .iter()
            .map(|kind| format!("{:?}", kind.name()))
            .collect();
        refuse(key, &format!("it needs on = {}", quoted.join(" or ")))
    }

    fn check_action(&self) -> Result<(), Flaw> {
        let Some(action) = self.action else {
            return Ok(());
        };
        let kind = self.kind();
        let fits_kind = match action {
            Action::Buy => matches!(kind, AlertKind::Listing | AlertKind::Arbitrage),
            Action::AcceptBid => kind == AlertKind::Bid && self.needs_holdings(),
            Action::Flip => kind == AlertKind::Arbitrage,
        };
        if !fits_kind {
            return refuse(
                "action",
                "\"buy\" goes with listing or arbitrage, \"flip\" with arbitrage, and \
                 \"accept_bid\" with bid and `held = true`",
            );
        }
        if kind == AlertKind::Listing && !self.has_price_limit() {
            return refuse(
                "action",
                "a rule that buys needs `max_price_usdc`, `max_price_to_insured_pct` or \
                 `max_price_to_comps_pct`",
            );
        }
        Ok(())
    }

    fn check_id(&self) -> Result<(), Flaw> {
        if self.id.trim().is_empty()
            || self.id.chars().count() > MAX_ID_CHARS
            || self.id.contains(char::is_control)
        {
            return refuse("id", "an id is one line of 1 to 100 characters");
        }
        Ok(())
    }

    fn check_bounds(&self) -> Result<(), Flaw> {
        check_range("min_price_usdc", self.min_price_usdc, self.max_price_usdc)?;
        check_range(
            "min_insured_usdc",
            self.min_insured_usdc,
            self.max_insured_usdc,
        )?;
        check_range("min_grade", self.min_grade, self.max_grade)?;
        check_range("min_year", self.min_year, self.max_year)?;
        check_drop("min_drop_pct", self.min_drop_pct)?;
        check_drop("realert_drop_pct", self.realert_drop_pct)?;
        check_range("min_net_usdc", self.min_net_usdc, self.max_net_usdc)?;
        check_range(
            "min_bid_to_insured_pct",
            self.min_bid_to_insured_pct,
            self.max_bid_to_insured_pct,
        )?;
        check_range(
            "min_value_ratio_pct",
            self.min_value_ratio_pct,
            self.max_value_ratio_pct,
        )
    }

    fn check_trade_match(&self) -> Result<(), Flaw> {
        if self.kind() != AlertKind::TradeMatch {
            return Ok(());
        }
        if !(Percent::whole(1)..=Percent::whole(100)).contains(&self.tolerance()) {
            return refuse("value_tolerance_pct", "it runs from 1 to 100");
        }
        if self.held == Some(false) {
            return refuse(
                "held",
                "here it names the cards to match, so it is true or left out",
            );
        }
        if self.availability == Some(Availability::Unlisted) && self.tests_the_ask() {
            return refuse(
                "availability",
                "an unlisted card has no price or seller to test",
            );
        }
        if !(1..=50).contains(&self.closest()) {
            return refuse("closest", "it runs from 1 to 50");
        }
        if self.value_usdc == Some(Usdc::ZERO) {
            return refuse("value_usdc", "it must be above zero");
        }
        let kinds_of_target = u8::from(self.value_usdc.is_some())
            + u8::from(self.mint.is_some())
            + u8::from(self.needs_holdings());
        if kinds_of_target != 1 {
            return refuse(
                "on",
                "a trade_match rule takes one of `value_usdc`, `mint` and `held = true`",
            );
        }
        Ok(())
    }

    fn has_price_limit(&self) -> bool {
        self.max_price_usdc.is_some()
            || self.max_price_to_insured_pct.is_some()
            || self.max_price_to_comps_pct.is_some()
    }

    fn tests_the_ask(&self) -> bool {
        self.has_price_limit()
            || self.min_price_usdc.is_some()
            || self.min_drop_pct.is_some()
            || self.seller_allow.is_some()
            || self.seller_block.is_some()
    }
}
