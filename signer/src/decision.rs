//! The decision to sign: every check in its order, then the record, then the signature's release.

use market::{Intent, Operation, time::Timestamp};
use sha2::{Digest, Sha256};
use solana_transaction::versioned::VersionedTransaction;

use crate::{
    Inspected, Mandate, Refusal, Signed, Tables, cards,
    inspect::inspect,
    journal::Verdict,
    refusal::{forbidden, require},
    service::{Signer, State},
    simulate::{Effects, simulate},
    wire,
};

/// What the caller wants signed. None of it is taken on trust.
pub(crate) struct SignRequest {
    /// The trade's id, which gets one signature at most.
    pub id: String,
    pub intent: Intent,
    pub expires_at: Timestamp,
    /// In base64.
    pub transaction: String,
}

/// A transaction that has passed every check. Its signature is not yet released.
struct Accepted {
    /// The intent, at the price that the bytes hold.
    actual: Intent,
    signed: Signed,
}

impl Signer {
    /// A signature leaves only after the audit log has it on disk.
    pub(crate) async fn sign(&self, request: &SignRequest) -> Result<Signed, Refusal> {
        let mut state = self.state.lock().await;
        let intent = request.intent;
        let operation = intent.operation.name();
        let message_hash = hex::encode(Sha256::digest(request.transaction.as_bytes()));

        // A repeated request gets the same answer, as long as there is a mandate.
        if let Some(earlier) = state.journal.ledger.signature_for(&request.id)
            && earlier.message_hash == message_hash
        {
            self.mandate()?;
            return Ok(earlier.signed.clone());
        }

        let mut checks = Vec::new();
        let decision = self.decide(&state, request, &mut checks).await;
        let Accepted { actual, signed } = match decision {
            Ok(accepted) => accepted,
            Err(refusal) => {
                tracing::warn!("refused {operation} of {}: {refusal}", intent.mint);
                state.record(
                    &request.id,
                    intent,
                    checks,
                    Verdict::Refused(refusal.clone()),
                )?;
                return Err(refusal);
            }
        };

        let price = actual.price_usdc;
        let verdict = Verdict::Signed {
            message: message_hash,
            price_usdc: price,
            signed: signed.clone(),
        };
        state.record(&request.id, intent, checks, verdict)?;
        state.approvals.use_up(&actual);
        tracing::info!("signed {operation} of {} at ${price}", intent.mint);
        Ok(signed)
    }

    /// Adds a line to `checks` for each step that passes, for the audit log.
    async fn decide(
        &self,
        state: &State,
        request: &SignRequest,
        checks: &mut Vec<String>,
    ) -> Result<Accepted, Refusal> {
        let mandate = self.mandate()?;
        let wallet = self.wallet.address();
        let ledger = &state.journal.ledger;
        let intent = &request.intent;

        // 1. The request is new, and still wanted.
        require!(
            ledger.signature_for(&request.id).is_none(),
            "other bytes were already signed for this trade"
        );
        if request.expires_at <= Timestamp::now() {
            return Err(forbidden("the intent has expired"));
        }

        // 2. The bytes are the intent, and nothing more.
        let transaction = wire::parse(&request.transaction)?;
        let tables = Tables::read(&self.node, &transaction).await?;
        let trade = inspect(&transaction, &tables, wallet, intent, &mandate.limits())?;
        checks.push(format!(
            "static: {} at ${}, fee {} lamports",
            trade.instruction, trade.price, trade.fee_lamports
        ));

        // 3. The mandate allows this card, at the price that the bytes hold.
        let actual = Intent {
            price_usdc: trade.price,
            ..*intent
        };
        self.check_collection(&mandate, intent, &trade).await?;
        state.check(&mandate, &[actual])?;
        checks.push("mandate".into());

        // 4. On our own node, it moves the card, its price and few lamports.
        let effects = simulate(&self.node, &request.transaction, wallet, &trade).await?;
        let max_lamports = i64::try_from(mandate.max_lamports).unwrap_or(i64::MAX);
        require!(
            effects.lamports <= max_lamports,
            "it would cost {} lamports, above the mandate's {}",
            effects.lamports,
            mandate.max_lamports
        );
        checks.push(format!(
            "simulation at slot {}: ${} and {} lamports",
            effects.slot, effects.moved, effects.lamports
        ));

        // 5. A sale reaches the floor after the real fee.
        if intent.operation == Operation::AcceptBid {
            mandate.allows_sale(intent.mint, effects.moved, ledger.cost_of(intent.mint))?;
            checks.push("floor".into());
        }

        let signed = self.add_signature(transaction, &effects);
        Ok(Accepted { actual, signed })
    }

    async fn check_collection(
        &self,
        mandate: &Mandate,
        intent: &Intent,
        trade: &Inspected,
    ) -> Result<(), Refusal> {
        if let Some(collection) = cards::pinned_collection(trade.standard) {
            if !mandate.collections.contains(&collection) {
                return Err(forbidden(cards::OTHER_COLLECTION));
            }
            return Ok(());
        }
        // A plain NFT's instruction does not pin its collection, so the node must show it.
        let standard = self.check_card(intent).await?;
        require!(
            standard == trade.standard,
            "{} is not for this kind of card",
            trade.instruction
        );
        Ok(())
    }

    fn add_signature(&self, mut transaction: VersionedTransaction, effects: &Effects) -> Signed {
        self.wallet.sign(&mut transaction);
        // The first signature is the transaction's id. It is blank until a sponsor who pays signs.
        let signature = transaction
            .signatures
            .first()
            .filter(|first| **first != Default::default())
            .map(ToString::to_string);
        Signed {
            transaction: wire::encode(&transaction),
            signature,
            blockhash: transaction.message.recent_blockhash().to_string(),
            slot: effects.slot,
            moved_usdc: effects.moved,
            lamports: effects.lamports,
        }
    }
}
