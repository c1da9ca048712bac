//! Has GrailSwap build a purchase and a sale without holding or signing anything, and looks at what
//! it would send.

use std::collections::HashSet;

use ingest::EventBatch;
use market::{Address, Change, Intent, Observation, Operation};
use signer::{COMPANION_PROGRAMS, Limits};
use trader::advice::Class;
use venues::{
    VenueError,
    collectorcrypt::{CollectorCrypt, Scope},
    grailswap::{DryRun, GrailSwap},
    solana::addresses::MARKETPLACE,
};

use super::finding::{Finding, Status};
use crate::Setup;

/// The cheapest listings are often ones that GrailSwap will not trade.
const CANDIDATES: usize = 5;

pub(super) struct DryRuns<'a> {
    pub setup: &'a Setup,
    pub http: &'a reqwest::Client,
    pub client: &'a GrailSwap,
    /// The one to which the key belongs.
    pub wallet: Address,
    pub limits: &'a Limits,
    /// The asks and bids that the sources have just shown.
    pub orders: Vec<Observation>,
}

impl DryRuns<'_> {
    pub(super) async fn check(&self) -> Vec<Finding> {
        let purchases = self.purchases();
        let if_no_listing = "no source shows a listing";
        let purchase = self
            .try_each("dry run of a purchase", &purchases, if_no_listing)
            .await;

        let sales = self.sales().await;
        let if_no_bid = "no card of the wallet has a funded bid";
        let sale = self.try_each("dry run of a sale", &sales, if_no_bid).await;
        vec![purchase, sale]
    }

    /// The cheapest first.
    fn purchases(&self) -> Vec<Intent> {
        let mut purchases = Vec::new();
        for seen in &self.orders {
            if let Some(ask) = seen.ask()
                && ask.seller != Some(self.wallet)
            {
                purchases.push(Intent {
                    operation: Operation::Buy,
                    mint: seen.mint,
                    party: ask.seller,
                    price_usdc: ask.price,
                });
            }
        }
        purchases.sort_by_key(|intent| (intent.price_usdc, intent.mint));
        purchases.dedup_by_key(|intent| intent.mint);
        purchases
    }

    async fn sales(&self) -> Vec<Intent> {
        let held = self.held_cards().await;
        let mut sales = Vec::new();
        for seen in &self.orders {
            if let Change::Bid(offer) = &seen.change
                && offer.is_funded()
                && offer.bidder != self.wallet
                && held.contains(&seen.mint)
            {
                sales.push(Intent {
                    operation: Operation::AcceptBid,
                    mint: seen.mint,
                    party: Some(offer.bidder),
                    price_usdc: offer.price,
                });
            }
        }
        sales
    }

    async fn held_cards(&self) -> HashSet<Address> {
        let settings = &self.setup.collectorcrypt;
        if !settings.enabled {
            return HashSet::new();
        }
        // Another check has just read a page, and Collector Crypt wants them apart.
        tokio::time::sleep(settings.page_interval).await;
        let client = CollectorCrypt::new(self.http.clone(), settings);
        let Ok(page) = client.page(Scope::OwnedBy(self.wallet), 100, None).await else {
            return HashSet::new();
        };
        let rows = EventBatch::of_page(&page, None).observations;
        rows.iter().map(|seen| seen.mint).collect()
    }

    async fn try_each(&self, subject: &str, intents: &[Intent], if_none: &str) -> Finding {
        let mut finding = Finding::unseen(subject, if_none);
        for intent in intents.iter().take(CANDIDATES) {
            match self.client.dry_run(intent).await {
                Ok(dry_run) => return self.judge(subject, intent, &dry_run),
                Err(error) if is_about_the_card(&error) => {
                    finding = Finding::unseen(subject, error)
                }
                Err(error) => return self.refused(subject, &error),
            }
        }
        finding
    }

    fn refused(&self, subject: &str, error: &VenueError) -> Finding {
        // In paper mode a key that cannot trade, or an empty wallet, is no fault.
        if self.setup.is_paper() {
            return Finding::unseen(subject, error);
        }
        let finding = Finding::warning(subject, error);
        match error.code() {
            Some(code) => finding.with_next_step(trader::advice::for_code(code).what_to_do),
            None => finding,
        }
    }

    fn judge(&self, subject: &str, intent: &Intent, dry_run: &DryRun) -> Finding {
        if let Some(refusal) = self.signers_refusal(subject, intent, dry_run) {
            return refusal.with_evidence(&dry_run.shape);
        }
        if dry_run.signers.is_empty() {
            let finding = Finding::warning(subject, "its reply names no signer");
            return finding.with_evidence(&dry_run.shape);
        }
        let mint = intent.mint;
        if dry_run.would_succeed == Some(true) {
            return Finding::ok(
                subject,
                format!("{mint} builds as expected, and would succeed"),
            );
        }
        let detail = format!("{mint} builds as expected, but its simulation did not succeed");
        Finding::warning(subject, detail)
            .with_next_step("Check that the wallet has USDC and SOL.")
            .with_evidence(&dry_run.shape)
    }

    /// Why the signer would not sign what GrailSwap has built.
    fn signers_refusal(&self, subject: &str, intent: &Intent, dry_run: &DryRun) -> Option<Finding> {
        let status = if self.setup.is_paper() {
            Status::Warning
        } else {
            Status::Failed
        };
        for party in &dry_run.signers {
            if *party != self.wallet && !self.limits.sponsors.contains(party) {
                let detail = format!("{party} would sign or pay too, which the signer refuses");
                let next_step =
                    format!("If {party} is Collector Crypt's, add it to the mandate's `sponsors`.");
                return Some(Finding::new(subject, status, detail).with_next_step(next_step));
            }
        }
        for program in &dry_run.other_programs {
            if *program != MARKETPLACE && !COMPANION_PROGRAMS.contains(program) {
                let detail = format!("it would call {program}, which the signer refuses");
                return Some(Finding::new(subject, status, detail));
            }
        }
        let has_guard = dry_run.guard.price.is_some() && dry_run.guard.insured_value.is_some();
        if intent.operation == Operation::Buy && !has_guard {
            let detail = "its `guard` has no price and insured value under the inferred keys, so \
                          no buy would be signed";
            return Some(Finding::new(subject, status, detail));
        }
        None
    }
}

fn is_about_the_card(error: &VenueError) -> bool {
    let Some(code) = error.code() else {
        return false;
    };
    let class = trader::advice::for_code(code).class;
    code == "not_found" || matches!(class, Class::Lost | Class::Declined)
}
