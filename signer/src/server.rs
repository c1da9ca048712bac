//! Serves the trader's socket and the admin's, and decides each request.

use std::{
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use market::{Intent, Operation, time::Timestamp};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::{
    net::{UnixListener, UnixStream},
    sync::Mutex,
};
use tokio_util::task::AbortOnDropHandle;
use venues::solana::{Node, accounts::Standard};

use crate::{
    Mandate, Refusal, RefusalKind, Signed, SignerError, Status, Tables, Wallet, cards, inspect,
    journal::{Entry, Journal, Verdict},
    protocol::{MAX_REQUEST_BYTES, Request, read_line, require, write_line},
    simulate::simulate,
    wire,
};

const APPROVAL_LIFE: Duration = Duration::from_mins(15);
const REQUEST_LIMIT: Duration = Duration::from_secs(5);

/// Read for each request, so that changing or removing the file counts at once.
pub type MandateSource = Box<dyn Fn() -> Result<Mandate, String> + Send + Sync>;

pub struct Sockets {
    pub trader: PathBuf,
    /// Besides the signer's own user.
    pub trader_uids: Vec<u32>,
    /// Only the signer's own user and root may use it.
    pub admin: PathBuf,
}

pub struct Signer {
    wallet: Wallet,
    mandate: MandateSource,
    node: Node,
    /// Held from the first check to the journal's sync, so that two requests cannot share one
    /// remainder of a cap.
    books: Mutex<Books>,
}

struct Books {
    journal: Journal,
    /// Each covers one signature.
    approvals: Vec<(Granted, Intent)>,
}

/// By both clocks: one can be set back, and the other stops while the machine sleeps.
struct Granted(Timestamp, Instant);

impl Granted {
    fn holds(&self) -> bool {
        market::time::between(self.0, Timestamp::now()).max(self.1.elapsed()) < APPROVAL_LIFE
    }
}

impl Books {
    fn approval(&self, intent: &Intent) -> Option<usize> {
        self.approvals.iter().position(|(granted, approved)| {
            (approved.operation, approved.mint) == (intent.operation, intent.mint)
                && granted.holds()
                && if intent.operation == Operation::Buy {
                    intent.price_usdc <= approved.price_usdc
                } else {
                    intent.price_usdc >= approved.price_usdc
                }
        })
    }

    fn allow(&self, mandate: &Mandate, intents: &[Intent]) -> Result<(), Refusal> {
        let (ledger, now) = (&self.journal.ledger, Timestamp::now());
        mandate.allows(
            intents,
            ledger.last_day(now),
            |mint| ledger.costs.get(&mint).copied(),
            now,
        )?;
        match intents.iter().find(|intent| {
            intent.price_usdc > mandate.confirm_above_usdc && self.approval(intent).is_none()
        }) {
            None => Ok(()),
            Some(intent) => {
                let why = format!(
                    "${} is above the mandate's threshold of ${}, so the signer's admin must \
                     approve it",
                    intent.price_usdc, mandate.confirm_above_usdc
                );
                Err(Refusal::new(RefusalKind::NeedsApproval, why))
            }
        }
    }

    fn record(
        &mut self,
        id: &str,
        intent: Intent,
        checks: Vec<String>,
        verdict: Verdict,
    ) -> Result<(), Refusal> {
        self.journal
            .append(Entry {
                at: Timestamp::now(),
                id: id.into(),
                intent,
                checks,
                verdict,
            })
            .map_err(|error| {
                tracing::error!("{error}");
                Refusal::new(RefusalKind::Unavailable, "the signer cannot write its log")
            })
    }
}

fn listen(path: &Path, mode: u32) -> Result<UnixListener, SignerError> {
    // The journal's lock has shown that no signer of ours still uses it.
    if path
        .symlink_metadata()
        .is_ok_and(|about| about.file_type().is_socket())
    {
        std::fs::remove_file(path).map_err(|cause| SignerError::file(path, cause))?;
    }
    let listener = UnixListener::bind(path).map_err(|cause| SignerError::file(path, cause))?;
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode))
        .map_err(|cause| SignerError::file(path, cause))?;
    Ok(listener)
}

/// Makes a call now and then, so that the status tells of a dead node before a deal needs it.
async fn keep_testing(node: Node) {
    loop {
        let has_answered = node.block_height(0).await.is_ok();
        tokio::time::sleep(Duration::from_secs(if has_answered { 20 } else { 2 })).await;
    }
}

impl Signer {
    pub fn new(
        wallet: Wallet,
        mandate: MandateSource,
        node: Node,
        journal: &Path,
    ) -> Result<Self, SignerError> {
        Ok(Self {
            wallet,
            mandate,
            node,
            books: Mutex::new(Books {
                journal: Journal::open(journal)?,
                approvals: Vec::new(),
            }),
        })
    }

    /// Binds both sockets, and returns the future that serves them.
    pub fn serve(self, sockets: Sockets) -> Result<impl Future<Output = ()> + use<>, SignerError> {
        // Anyone may connect to the trader's socket. The kernel's word on who they are decides.
        let (admin, trader, signer) = (
            listen(&sockets.admin, 0o600)?,
            listen(&sockets.trader, 0o666)?,
            Arc::new(self),
        );
        let own = nix::unistd::geteuid().as_raw();
        let (admins, traders) = (vec![own, 0], [vec![own], sockets.trader_uids].concat());
        Ok(async move {
            let _watch = AbortOnDropHandle::new(tokio::spawn(keep_testing(signer.node.clone())));
            loop {
                let (accepted, is_admin) = tokio::select! {
                    accepted = trader.accept() => (accepted, false),
                    accepted = admin.accept() => (accepted, true),
                };
                let Ok((stream, uid)) = accepted
                    .and_then(|(stream, _)| stream.peer_cred().map(|peer| (stream, peer.uid())))
                else {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let is_allowed = if is_admin { &admins } else { &traders }.contains(&uid);
                tokio::spawn(signer.clone().converse(stream, uid, is_allowed, is_admin));
            }
        })
    }

    async fn converse(
        self: Arc<Self>,
        mut stream: UnixStream,
        uid: u32,
        is_allowed: bool,
        is_admin: bool,
    ) {
        let refuse = |why: String| Err(Refusal::new(RefusalKind::Mandate, why));
        // A stranger's request is read only so that the refusal reaches them.
        let patience = if is_allowed {
            REQUEST_LIMIT
        } else {
            REQUEST_LIMIT / 100
        };
        let answer: Result<Value, Refusal> =
            match tokio::time::timeout(patience, read_line(&mut stream, MAX_REQUEST_BYTES)).await {
                _ if !is_allowed => refuse(format!(
                    "user {uid} may not use this socket: see the signer's --allow-uid"
                )),
                Ok(Ok(Request::Status)) => Ok(json!(self.status().await)),
                Ok(Ok(Request::Check(intents))) => self.check(&intents).await.map(|()| Value::Null),
                Ok(Ok(Request::CheckCard(intent))) => {
                    self.check_card(&intent).await.map(|_| Value::Null)
                }
                Ok(Ok(Request::Sign {
                    id,
                    intent,
                    expires_at,
                    transaction,
                })) => self
                    .sign(&id, intent, expires_at, &transaction)
                    .await
                    .map(|signed| json!(signed)),
                Ok(Ok(Request::Approve(intent))) if is_admin => {
                    self.approve(intent, uid).await.map(|()| Value::Null)
                }
                Ok(Ok(Request::Approve(_))) => {
                    refuse("an approval comes only through the admin socket".into())
                }
                _ => refuse("the request cannot be read".into()),
            };
        let _ = write_line(&mut stream, &answer).await;
    }

    fn mandate(&self) -> Result<Mandate, Refusal> {
        (self.mandate)().map_err(|cause| {
            tracing::debug!("{cause}");
            Refusal::new(
                RefusalKind::Mandate,
                "the signer has no readable mandate: see `slabscout signer check`",
            )
        })
    }

    async fn status(&self) -> Status {
        let (used_usdc, used_trades) = self
            .books
            .lock()
            .await
            .journal
            .ledger
            .last_day(Timestamp::now());
        Status {
            wallet: self.wallet.address(),
            mandate: self.mandate().map_err(|refusal| refusal.why),
            used_usdc,
            used_trades,
            node_outage: self.node.outage(),
        }
    }

    async fn check(&self, intents: &[Intent]) -> Result<(), Refusal> {
        self.books.lock().await.allow(&self.mandate()?, intents)
    }

    async fn check_card(&self, intent: &Intent) -> Result<Standard, Refusal> {
        cards::check(
            &self.node,
            self.wallet.address(),
            intent,
            &self.mandate()?.collections,
        )
        .await
    }

    async fn approve(&self, intent: Intent, uid: u32) -> Result<(), Refusal> {
        let mut books = self.books.lock().await;
        books.record("", intent, Vec::new(), Verdict::Approved { uid })?;
        books.approvals.retain(|(granted, approved)| {
            granted.holds()
                && (approved.operation, approved.mint) != (intent.operation, intent.mint)
        });
        books
            .approvals
            .push((Granted(Timestamp::now(), Instant::now()), intent));
        Ok(())
    }

    async fn sign(
        &self,
        id: &str,
        intent: Intent,
        expires_at: Timestamp,
        base64: &str,
    ) -> Result<Signed, Refusal> {
        let (mut books, mut checks) = (self.books.lock().await, Vec::new());
        let message = hex::encode(Sha256::digest(base64));
        if let Some((_, signed)) = books
            .journal
            .ledger
            .signed
            .get(id)
            .filter(|(earlier, _)| *earlier == message)
        {
            return self.mandate().map(|_| signed.clone());
        }
        match self
            .decide(&books, id, &intent, expires_at, base64, &mut checks)
            .await
        {
            Ok((actual, signed)) => {
                books.record(
                    id,
                    intent,
                    checks,
                    Verdict::Signed {
                        message,
                        price_usdc: actual.price_usdc,
                        signed: signed.clone(),
                    },
                )?;
                books
                    .approval(&actual)
                    .map(|used| books.approvals.remove(used));
                tracing::info!(
                    "signed {} of {} at ${}",
                    intent.operation.name(),
                    intent.mint,
                    actual.price_usdc
                );
                Ok(signed)
            }
            Err(refusal) => {
                tracing::warn!(
                    "refused {} of {}: {refusal}",
                    intent.operation.name(),
                    intent.mint
                );
                books.record(id, intent, checks, Verdict::Refused(refusal.clone()))?;
                Err(refusal)
            }
        }
    }

    /// Returns the intent at the price that the bytes hold, and the signature, which is not yet
    /// released.
    async fn decide(
        &self,
        books: &Books,
        id: &str,
        intent: &Intent,
        expires_at: Timestamp,
        base64: &str,
        checks: &mut Vec<String>,
    ) -> Result<(Intent, Signed), Refusal> {
        let (mandate, wallet) = (self.mandate()?, self.wallet.address());
        let forbid = |why: String| Err(Refusal::new(RefusalKind::Mandate, why));
        require!(
            !books.journal.ledger.signed.contains_key(id),
            "other bytes were already signed for this trade"
        );
        if expires_at <= Timestamp::now() {
            return forbid("the intent has expired".into());
        }
        let mut transaction = wire::parse(base64)?;
        let trade = inspect::inspect(
            &transaction,
            &Tables::read(&self.node, &transaction).await?,
            wallet,
            intent,
            &mandate.limits(),
        )?;
        checks.push(format!(
            "static: {} at ${}, fee {} lamports",
            trade.instruction, trade.price, trade.fee_lamports
        ));

        let actual = Intent {
            price_usdc: trade.price,
            ..*intent
        };
        match cards::pinned_collection(trade.standard) {
            Some(collection) if mandate.collections.contains(&collection) => {}
            Some(_) => return forbid(cards::OTHER_COLLECTION.into()),
            None => {
                let standard = self.check_card(intent).await?;
                require!(
                    standard == trade.standard,
                    "{} is not for this kind of card",
                    trade.instruction
                );
            }
        }
        books.allow(&mandate, &[actual])?;
        checks.push("mandate".into());

        let effects = simulate(&self.node, base64, wallet, &trade).await?;
        require!(
            effects.lamports <= mandate.max_lamports.try_into().unwrap_or(i64::MAX),
            "it would cost {} lamports, above the mandate's {}",
            effects.lamports,
            mandate.max_lamports
        );
        checks.push(format!(
            "simulation at slot {}: ${} and {} lamports",
            effects.slot, effects.moved, effects.lamports
        ));
        if intent.operation == Operation::AcceptBid {
            mandate.allows_sale(
                intent.mint,
                effects.moved,
                books.journal.ledger.costs.get(&intent.mint).copied(),
            )?;
            checks.push("floor".into());
        }

        self.wallet.sign(&mut transaction);
        let signed = Signed {
            transaction: wire::encode(&transaction),
            signature: transaction
                .signatures
                .first()
                .filter(|first| **first != Default::default())
                .map(ToString::to_string),
            blockhash: transaction.message.recent_blockhash().to_string(),
            slot: effects.slot,
            moved_usdc: effects.moved,
            lamports: effects.lamports,
        };
        Ok((actual, signed))
    }
}
