//! What the signer holds, and its answers to the requests that sign nothing.

use std::path::Path;

use market::{Intent, time::Timestamp};
use tokio::sync::Mutex;
use venues::solana::{Node, accounts::Standard};

use crate::{
    Mandate, Refusal, RefusalKind, SignerError, Status, Wallet,
    approvals::Approvals,
    cards,
    journal::{Entry, Journal, Verdict},
    refusal::{forbidden, unavailable},
};

/// Read for each request, so that changing or removing the file counts at once.
pub type MandateSource = Box<dyn Fn() -> Result<Mandate, String> + Send + Sync>;

pub struct Signer {
    pub(crate) wallet: Wallet,
    mandate_source: MandateSource,
    pub(crate) node: Node,
    /// Held from the first check to the journal's sync, so that two requests cannot share one
    /// remainder of a cap.
    pub(crate) state: Mutex<State>,
}

/// What has been signed, and what has been approved.
pub(crate) struct State {
    pub journal: Journal,
    pub approvals: Approvals,
}

impl Signer {
    pub fn new(
        wallet: Wallet,
        mandate: MandateSource,
        node: Node,
        journal: &Path,
    ) -> Result<Self, SignerError> {
        let state = State {
            journal: Journal::open(journal)?,
            approvals: Approvals::default(),
        };
        Ok(Self {
            wallet,
            mandate_source: mandate,
            node,
            state: Mutex::new(state),
        })
    }

    pub(crate) fn mandate(&self) -> Result<Mandate, Refusal> {
        (self.mandate_source)().map_err(|cause| {
            tracing::debug!("{cause}");
            forbidden("the signer has no readable mandate: see `slabscout signer check`")
        })
    }

    pub(crate) async fn status(&self) -> Status {
        let state = self.state.lock().await;
        let (used_usdc, used_trades) = state.journal.ledger.last_day(Timestamp::now());
        drop(state);
        Status {
            wallet: self.wallet.address(),
            mandate: self.mandate().map_err(|refusal| refusal.why),
            used_usdc,
            used_trades,
            node_outage: self.node.outage(),
        }
    }

    pub(crate) async fn check(&self, intents: &[Intent]) -> Result<(), Refusal> {
        let state = self.state.lock().await;
        state.check(&self.mandate()?, intents)
    }

    pub(crate) async fn check_card(&self, intent: &Intent) -> Result<Standard, Refusal> {
        let mandate = self.mandate()?;
        cards::check(
            &self.node,
            self.wallet.address(),
            intent,
            &mandate.collections,
        )
        .await
    }

    pub(crate) async fn approve(&self, intent: Intent, uid: u32) -> Result<(), Refusal> {
        let mut state = self.state.lock().await;
        state.record("", intent, Vec::new(), Verdict::Approved { uid })?;
        state.approvals.grant(intent);
        Ok(())
    }
}

impl State {
    /// Whether the intents fit what is left of the mandate, and have the approvals that it needs.
    pub fn check(&self, mandate: &Mandate, intents: &[Intent]) -> Result<(), Refusal> {
        let ledger = &self.journal.ledger;
        let now = Timestamp::now();
        mandate.allows(
            intents,
            ledger.last_day(now),
            |mint| ledger.cost_of(mint),
            now,
        )?;

        let threshold = mandate.confirm_above_usdc;
        for intent in intents {
            let price = intent.price_usdc;
            if price > threshold && !self.approvals.cover(intent) {
                let why = format!(
                    "${price} is above the mandate's threshold of ${threshold}, so the signer's \
                     admin must approve it"
                );
                return Err(Refusal::new(RefusalKind::NeedsApproval, why));
            }
        }
        Ok(())
    }

    /// Returns once the verdict is on disk.
    pub fn record(
        &mut self,
        id: &str,
        intent: Intent,
        checks: Vec<String>,
        verdict: Verdict,
    ) -> Result<(), Refusal> {
        let entry = Entry {
            at: Timestamp::now(),
            id: id.into(),
            intent,
            checks,
            verdict,
        };
        self.journal.append(entry).map_err(|error| {
            tracing::error!("{error}");
            unavailable("the signer cannot write its log")
        })
    }
}
