//! Has GrailSwap build a purchase and a sale without holding or signing anything, and looks at what
//! it would send.

use std::collections::HashSet;

use ingest::EventBatch;
use market::{Address, Change, Intent, Observation, Operation};
use signer::{COMPANION_PROGRAMS, Limits};
use trader::{Mode, advice::Class};
use venues::{
    VenueError,
    collectorcrypt::{CollectorCrypt, Scope},
    grailswap::{DryRun, GrailSwap, KeyLimits},
    solana::addresses::MARKETPLACE,
};

use super::{Finding, Status};
use crate::config::Config;

/// The cheapest listings are often ones that GrailSwap will not trade.
const CANDIDATES: usize = 5;

pub struct DryRuns<'a> {
    pub config: &'a Config,
    pub http: &'a reqwest::Client,
    pub client: &'a GrailSwap,
    pub account: Option<KeyLimits>,
    pub limits: &'a Limits,
    /// The asks and bids that the sources have just shown.
    pub orders: Vec<Observation>,
}

impl DryRuns<'_> {
    pub async fn check(&self) -> Vec<Finding> {
        // Without it the key does not work, which the check of the feed has said.
        let Some(wallet) = self.account.and_then(|account| account.wallet) else {
            return Vec::new();
        };
        vec![
            self.try_each(
                "dry run of a purchase",
                wallet,
                self.purchases(wallet),
                "no source shows a listing",
            )
            .await,
            self.try_each(
                "dry run of a sale",
                wallet,
                self.sales(wallet).await,
                "no card of the wallet has a funded bid",
            )
            .await,
        ]
    }

    /// The cheapest first.
    fn purchases(&self, wallet: Address) -> Vec<Intent> {
        let purchase = |seen: &Observation| {
            let ask = seen.ask().filter(|ask| ask.seller != Some(wallet))?;
            Some(Intent {
                operation: Operation::Buy,
                mint: seen.mint,
                party: ask.seller,
                price_usdc: ask.price,
            })
        };
        let mut purchases: Vec<_> = self.orders.iter().filter_map(purchase).collect();
        purchases.sort_by_key(|intent| (intent.price_usdc, intent.mint));
        purchases.dedup_by_key(|intent| intent.mint);
        purchases
    }

    async fn sales(&self, wallet: Address) -> Vec<Intent> {
        let held = self.held_cards(wallet).await;
        let sale = |seen: &Observation| match &seen.change {
            Change::Bid(offer)
                if offer.is_funded() && offer.bidder != wallet && held.contains(&seen.mint) =>
            {
                Some(Intent {
                    operation: Operation::AcceptBid,
                    mint: seen.mint,
                    party: Some(offer.bidder),
                    price_usdc: offer.price,
                })
            }
            _ => None,
        };
        self.orders.iter().filter_map(sale).collect()
    }

    async fn held_cards(&self, wallet: Address) -> HashSet<Address> {
        let settings = &self.config.collectorcrypt;
        if !settings.enabled {
            return HashSet::new();
        }
        // Another check has just read a page, and Collector Crypt wants them apart.
        tokio::time::sleep(settings.page_interval).await;
        let page = CollectorCrypt::new(self.http.clone(), settings)
            .page(Scope::OwnedBy(wallet), 100, None)
            .await;
        let rows = page
            .map(|page| EventBatch::of_page(&page, None).observations)
            .unwrap_or_default();
        rows.iter().map(|seen| seen.mint).collect()
    }

    async fn try_each(
        &self,
        subject: &str,
        wallet: Address,
        intents: Vec<Intent>,
        if_none: &str,
    ) -> Finding {
        let mut finding = Finding::new(subject, Status::Unseen, if_none);
        for intent in intents.iter().take(CANDIDATES) {
            match self.client.dry_run(intent).await {
                Ok(dry_run) => return self.judge(subject, wallet, intent, dry_run),
                Err(error) if is_about_the_card(&error) => {
                    finding = Finding::new(subject, Status::Unseen, error)
                }
                Err(error) => return self.refused(subject, &error),
            }
        }
        finding
    }

    /// In paper mode a key that cannot trade, or an empty wallet, is no fault.
    fn refused(&self, subject: &str, error: &VenueError) -> Finding {
        let is_paper = self.config.trading.mode == Mode::Paper;
        let finding = Finding::new(
            subject,
            if is_paper {
                Status::Unseen
            } else {
                Status::Warning
            },
            error,
        );
        match error.code() {
            Some(code) if !is_paper => finding.then(trader::advice::for_code(code).what_to_do),
            _ => finding,
        }
    }

    fn judge(&self, subject: &str, wallet: Address, intent: &Intent, dry_run: DryRun) -> Finding {
        let is_paper = self.config.trading.mode == Mode::Paper;
        let unfit = |detail: String| {
            Finding::new(
                subject,
                if is_paper {
                    Status::Warning
                } else {
                    Status::Failed
                },
                detail,
            )
            .showing(&dry_run.shape)
        };
        let is_stranger =
            |signer: &&Address| **signer != wallet && !self.limits.sponsors.contains(signer);
        if let Some(stranger) = dry_run.signers.iter().find(is_stranger) {
            return unfit(format!(
                "{stranger} would sign or pay too, which the signer refuses"
            ))
            .then(format_args!(
                "If {stranger} is Collector Crypt's, add it to the mandate's `sponsors`."
            ));
        }
        let is_foreign =
            |program: &&Address| **program != MARKETPLACE && !COMPANION_PROGRAMS.contains(program);
        if let Some(program) = dry_run.other_programs.iter().find(is_foreign) {
            return unfit(format!("it would call {program}, which the signer refuses"));
        }
        let guard = &dry_run.guard;
        if intent.operation == Operation::Buy
            && (guard.price.is_none() || guard.insured_value.is_none())
        {
            return unfit(
                "its `guard` has no price and insured value under the inferred keys, so no buy \
                 would be signed"
                    .into(),
            );
        }
        match dry_run.would_succeed {
            _ if dry_run.signers.is_empty() => {
                Finding::new(subject, Status::Warning, "its reply names no signer")
                    .showing(&dry_run.shape)
            }
            Some(true) => Finding::new(
                subject,
                Status::Ok,
                format!("{} builds as expected, and would succeed", intent.mint),
            ),
            _ => Finding::new(
                subject,
                Status::Warning,
                format!(
                    "{} builds as expected, but its simulation did not succeed",
                    intent.mint
                ),
            )
            .then("Check that the wallet has USDC and SOL.")
            .showing(&dry_run.shape),
        }
    }
}

fn is_about_the_card(error: &VenueError) -> bool {
    error.code().is_some_and(|code| {
        code == "not_found"
            || matches!(
                trader::advice::for_code(code).class,
                Class::Lost | Class::Declined
            )
    })
}
