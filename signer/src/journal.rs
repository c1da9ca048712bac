//! The audit log, which is also the ledger: what has been spent is read back from it at each start.
//!
//! Each line is a hash, a space and a JSON entry. The hash is SHA-256 of the line before's hash and
//! this entry.

use std::{
    collections::HashMap,
    fs::{File, OpenOptions},
    io::{self, BufRead, BufReader, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use market::{
    Address, Intent, Operation, Usdc,
    time::{self, Timestamp},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Refusal, Signed, SignerError};

const DAY: Duration = Duration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub at: Timestamp,
    pub id: String,
    pub intent: Intent,
    /// The checks that it passed, in order.
    pub checks: Vec<String>,
    pub verdict: Verdict,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Signed {
        message: String,
        price_usdc: Usdc,
        signed: Signed,
    },
    Refused(Refusal),
    Approved {
        uid: u32,
    },
}

/// A signature counts whether or not it lands, since the signer cannot know.
#[derive(Default)]
pub(crate) struct Ledger {
    spending: Vec<Spending>,
    by_trade: HashMap<String, PastSignature>,
    /// What was last paid for each card.
    costs: HashMap<Address, Usdc>,
}

struct Spending {
    at: Timestamp,
    /// For those of this run: the same moment, by a clock that nobody can set.
    written: Option<Instant>,
    price: Usdc,
}

pub(crate) struct PastSignature {
    pub message_hash: String,
    pub signed: Signed,
}

impl Ledger {
    pub fn signature_for(&self, trade_id: &str) -> Option<&PastSignature> {
        self.by_trade.get(trade_id)
    }

    pub fn cost_of(&self, mint: Address) -> Option<Usdc> {
        self.costs.get(&mint).copied()
    }

    fn take(&mut self, entry: Entry, written: Option<Instant>) {
        let Verdict::Signed {
            message,
            price_usdc,
            signed,
        } = entry.verdict
        else {
            return;
        };
        self.spending.push(Spending {
            at: entry.at,
            written,
            price: price_usdc,
        });
        self.by_trade.insert(
            entry.id,
            PastSignature {
                message_hash: message,
                signed,
            },
        );
        if entry.intent.operation == Operation::Buy {
            self.costs.insert(entry.intent.mint, price_usdc);
        }
    }

    /// The sum and the count of the last 24 hours' signatures.
    ///
    /// An entry from the future counts, so setting the clock back frees nothing. Nor does setting
    /// it forward.
    pub fn last_day(&self, now: Timestamp) -> (Usdc, u32) {
        let mut sum = Usdc::ZERO;
        let mut count = 0;
        for spending in &self.spending {
            let is_recent = time::between(spending.at, now) < DAY
                || spending
                    .written
                    .is_some_and(|written| written.elapsed() < DAY);
            if is_recent {
                sum = sum.saturating_add(spending.price);
                count += 1;
            }
        }
        (sum, count)
    }
}

pub(crate) struct Journal {
    path: PathBuf,
    file: File,
    end: End,
    pub ledger: Ledger,
}

/// Where the log's whole lines end.
#[derive(Default)]
struct End {
    last_hash: String,
    length: u64,
}

impl Journal {
    pub fn open(path: &Path) -> Result<Self, SignerError> {
        let failed = |cause: io::Error| SignerError::file(path, cause);
        let file = OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)
            .map_err(failed)?;
        file.try_lock()
            .map_err(|_| SignerError::file(path, "another signer is using this log"))?;
        // Without this, a power cut could take a new file's name, and the spending with it.
        sync_folder_of(path).map_err(failed)?;
        let mut ledger = Ledger::default();
        let end = read_entries(path, &file, |entry| ledger.take(entry, None))?;
        Ok(Self {
            path: path.into(),
            file,
            end,
            ledger,
        })
    }

    /// Returns once the entry is on disk.
    pub fn append(&mut self, entry: Entry) -> Result<(), SignerError> {
        let json = serde_json::to_string(&entry).expect("an entry has text keys");
        let hash = chained_hash(&self.end.last_hash, &json);
        let line = format!("{hash} {json}\n");
        self.write_synced(&line)
            .map_err(|cause| SignerError::file(&self.path, cause))?;
        self.end.last_hash = hash;
        self.end.length += line.len() as u64;
        self.ledger.take(entry, Some(Instant::now()));
        Ok(())
    }

    fn write_synced(&mut self, line: &str) -> io::Result<()> {
        // Drops what a crash or a full disk left of a line.
        if self.file.metadata()?.len() != self.end.length {
            self.file.set_len(self.end.length)?;
        }
        self.file.write_all(line.as_bytes())?;
        self.file.sync_data()
    }
}

/// Returns how many entries and signatures the log has, and its last hash.
pub fn verify_journal(path: &Path) -> Result<(usize, usize, String), SignerError> {
    let file = File::open(path).map_err(|cause| SignerError::file(path, cause))?;
    let mut entries = 0;
    let mut signatures = 0;
    let end = read_entries(path, &file, |entry| {
        entries += 1;
        if matches!(entry.verdict, Verdict::Signed { .. }) {
            signatures += 1;
        }
    })?;
    Ok((entries, signatures, end.last_hash))
}

fn read_entries(path: &Path, file: &File, mut each: impl FnMut(Entry)) -> Result<End, SignerError> {
    let mut reader = BufReader::new(file);
    let mut line = Vec::new();
    let mut end = End::default();
    for number in 1.. {
        line.clear();
        reader
            .read_until(b'\n', &mut line)
            .map_err(|cause| SignerError::file(path, cause))?;
        // A line that a crash cut short was never synced, so its signature was never released.
        let Some(whole) = line.strip_suffix(b"\n") else {
            break;
        };
        let Some((hash, entry)) = parse_line(whole, &end.last_hash) else {
            let cause = format!(
                "line {number} does not follow from the lines before it. Restore the log from a \
                 backup"
            );
            return Err(SignerError::file(path, cause));
        };
        each(entry);
        end.last_hash = hash;
        end.length += line.len() as u64;
    }
    Ok(end)
}

/// The line's hash and its entry. Nothing, unless it follows from `previous_hash`.
fn parse_line(line: &[u8], previous_hash: &str) -> Option<(String, Entry)> {
    let (hash, json) = str::from_utf8(line).ok()?.split_once(' ')?;
    if hash != chained_hash(previous_hash, json) {
        return None;
    }
    let entry = serde_json::from_str(json).ok()?;
    Some((hash.to_owned(), entry))
}

fn chained_hash(previous_hash: &str, json: &str) -> String {
    let hasher = Sha256::new().chain_update(previous_hash).chain_update(json);
    hex::encode(hasher.finalize())
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    let absolute = std::path::absolute(path)?;
    let folder = absolute.parent().unwrap_or(path);
    File::open(folder)?.sync_all()
}
